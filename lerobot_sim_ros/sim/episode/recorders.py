"""Keeps the sim within a window of each recorder, so that no step is dropped and no queue grows."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...core.episode.records import Progress
from ...core.errors import RunError

WINDOW = 16  # steps
SILENCE_S = 15.0  # recorders beat from a thread of their own, so silence means dead or stopped
STALL_S = 600.0  # alive, but taking nothing in


@dataclass
class _Recorder:
    progress: Progress
    heard_at: float
    moved_at: float


class RecorderGate:
    """Follows each recorder's reports. All times are seconds on one monotonic clock."""

    def __init__(self) -> None:
        self._known: dict[str, _Recorder] = {}
        self._members: dict[str, str | None] = {}  # name -> the instance that took in this episode's step 0
        self._required: Sequence[str] = ()
        self._episode_id = ""
        self._began_at = 0.0

    @property
    def attached(self) -> bool:
        """Whether any recorder takes in this episode, which then needs every frame."""
        return bool(self._members)

    def on_progress(self, progress: Progress, now: float, may_join: bool) -> None:
        """`may_join`: the sim is still at a step 0 that has images, so a newcomer has missed nothing."""
        old = self._known.get(progress.name)
        self._known[progress.name] = _Recorder(progress, now, old.moved_at if old and old.progress == progress else now)
        if may_join:
            self._members.setdefault(progress.name, None)

    def begin(self, episode_id: str, required: Sequence[str], now: float) -> None:
        """An episode starts. The `required` recorders must take in all of it; others may."""
        self._known = {name: known for name, known in self._known.items() if now - known.heard_at < SILENCE_S}
        self._members = dict.fromkeys([*required, *self._known])
        self._episode_id, self._required, self._began_at = episode_id, required, now

    def extend_timeouts(self, seconds: float) -> None:
        """The sim was deaf for this long, which is not the recorders' silence."""
        self._began_at += seconds
        for known in self._known.values():
            known.heard_at += seconds

    def blocker(self, step: int, now: float) -> str | None:
        """The recorder that the sim must wait for before it leaves `step`. Raises if a required one is gone."""
        waiting_for = None
        for name in list(self._members):
            try:
                if self._is_behind(name, step, now):
                    waiting_for = name
            except RunError:
                if name in self._required:
                    raise
                del self._members[name]
        return waiting_for

    def _is_behind(self, name: str, step: int, now: float) -> bool:
        known = self._known.get(name)
        if known and known.progress.episode_id == self._episode_id and self._members[name] is None:
            self._members[name] = known.progress.instance_id
        if known and self._members[name] is not None:
            if known.progress.instance_id != self._members[name]:
                raise RunError(f"The recorder '{name}' restarted in mid-episode")
            if step - known.progress.step < WINDOW:
                return False
        if now - (known.heard_at if known else self._began_at) > SILENCE_S:
            raise RunError(f"The recorder '{name}' has been silent for {SILENCE_S:g} s")
        if known and now - max(known.moved_at, self._began_at) > STALL_S:
            raise RunError(f"The recorder '{name}' has taken nothing in for {STALL_S:g} s")
        return True
