"""Which action the robot plays at each step, when answers take sim time. docs/time.md has the rules."""

from collections import deque
from dataclasses import dataclass

from ...core.episode.records import HELD, Floats


@dataclass
class _Answer:
    actions: Floats  # steps x width
    inferred_at: int
    steps_to_go: int
    overdue: int = 0  # how many actions the robot has played since the question


class ActionQueue:
    """With a threshold of 0 the robot holds for the whole of each inference, which is sync."""

    def __init__(self, threshold: int | None) -> None:
        """An answer is wanted when at most `threshold` actions are left. None: half of the last answer."""
        self._threshold, self._half = threshold, 0
        self._actions: deque[Floats] = deque()
        self._inferred_at = 0
        self._awaited: _Answer | None = None

    @property
    def is_low(self) -> bool:
        """Whether the present step's observation is to be sent."""
        threshold = self._half if self._threshold is None else self._threshold
        return self._awaited is None and len(self._actions) <= threshold

    def put(self, actions: Floats, inferred_at: int | None, delay: int) -> None:
        """They replace the queue `delay` steps from now. `inferred_at` is None for the rest of the last inference."""
        self._awaited = _Answer(actions, self._inferred_at if inferred_at is None else inferred_at, delay)
        self._land_if_due()

    def take(self) -> tuple[Floats | None, int]:
        """Let one step pass. Returns its action and the step that this was inferred at, or None and HELD."""
        taken = (self._actions.popleft(), self._inferred_at) if self._actions else (None, HELD)
        if self._awaited:
            self._awaited.steps_to_go -= 1
            self._awaited.overdue += taken[0] is not None
            self._land_if_due()
        return taken

    def _land_if_due(self) -> None:
        answer = self._awaited
        if answer and not answer.steps_to_go:
            self._actions, self._inferred_at = deque(answer.actions[answer.overdue :]), answer.inferred_at
            self._awaited, self._half = None, len(answer.actions) // 2
