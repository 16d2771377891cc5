"""Decides which action the robot plays in each step when inference takes sim time. docs/time.md has the rules."""

from collections import deque
from dataclasses import dataclass

from ...core.episode.records import HELD, Floats


@dataclass
class _PendingChunk:
    actions: Floats  # The shape is (steps, width).
    inferred_at: int
    steps_to_go: int
    overdue: int = 0  # The number of older actions that the robot has played since this inference began.


class ActionQueue:
    """Queues an agent's actions, and delays each new chunk of actions by the simulated inference latency.

    With a threshold of 0, the robot holds still during each inference. That is synchronous inference.
    """

    def __init__(self, threshold: int | None) -> None:
        """Ask for new actions when at most `threshold` are left in the queue. None means half of the last chunk."""
        self._threshold, self._half = threshold, 0
        self._actions: deque[Floats] = deque()
        self._inferred_at = 0
        self._pending: _PendingChunk | None = None

    @property
    def is_low(self) -> bool:
        """Return whether to ask the agent for new actions, because few are queued and no new chunk is scheduled."""
        threshold = self._half if self._threshold is None else self._threshold
        return self._pending is None and len(self._actions) <= threshold

    def put(self, actions: Floats, inferred_at: int | None, delay: int) -> None:
        """Schedule `actions` to replace the queue's content after `delay` steps.

        `inferred_at` is the step of the observation from which the actions were inferred. Pass None if they are further
        actions from the previous inference.
        """
        self._pending = _PendingChunk(actions, self._inferred_at if inferred_at is None else inferred_at, delay)
        self._apply_if_due()

    def take(self) -> tuple[Floats | None, int]:
        """Advance by one step, and return the action to play and the step at which that action was inferred.

        If the queue is empty, the result is (None, HELD).
        """
        taken = (self._actions.popleft(), self._inferred_at) if self._actions else (None, HELD)
        if self._pending:
            self._pending.steps_to_go -= 1
            if taken[0] is not None:
                self._pending.overdue += 1
            self._apply_if_due()
        return taken

    def _apply_if_due(self) -> None:
        chunk = self._pending
        if chunk and not chunk.steps_to_go:
            self._actions, self._inferred_at = deque(chunk.actions[chunk.overdue :]), chunk.inferred_at
            self._pending, self._half = None, len(chunk.actions) // 2
