"""Keeps the sim from running far ahead of its recorders, so that no step is dropped and no queue grows."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...core.episode.records import Progress
from ...core.errors import RunError

WINDOW = 16  # The number of steps that the sim may be ahead of a recorder.
SILENCE_S = 15.0  # A recorder sends heartbeats from a separate thread, so silence means that it is dead or suspended.
STALL_S = 600.0  # The timeout for a recorder that sends heartbeats but makes no progress.


@dataclass
class _Recorder:
    progress: Progress
    reported_at: float
    advanced_at: float


class RecorderGate:
    """Tracks each recorder's progress, and says when the sim must wait. Times are seconds on one monotonic clock."""

    def __init__(self) -> None:
        self._known: dict[str, _Recorder] = {}
        # For each recorder of this episode, the id of the instance that received step 0, or None until then.
        self._members: dict[str, str | None] = {}
        self._required: Sequence[str] = ()
        self._episode_id = ""
        self._began_at = 0.0

    @property
    def attached(self) -> bool:
        """Return whether any recorder is recording this episode, in which case every frame must be rendered."""
        return bool(self._members)

    def on_progress(self, progress: Progress, now: float, may_join: bool) -> None:
        """Store a recorder's progress report. If `may_join` is true, also let the recorder join the running episode.

        Set `may_join` only while the episode is at step 0 and that step was rendered. A new recorder has then missed
        nothing.
        """
        old = self._known.get(progress.name)
        advanced_at = old.advanced_at if old and old.progress == progress else now
        self._known[progress.name] = _Recorder(progress, now, advanced_at)
        if may_join:
            self._members.setdefault(progress.name, None)

    def begin(self, episode_id: str, required: Sequence[str], now: float) -> None:
        """Start tracking a new episode. The `required` recorders must receive every step, and others may drop out."""
        self._known = {name: known for name, known in self._known.items() if now - known.reported_at < SILENCE_S}
        self._members = dict.fromkeys([*required, *self._known])
        self._episode_id, self._required, self._began_at = episode_id, required, now

    def extend_timeouts(self, seconds: float) -> None:
        """Extend the recorders' timeouts by the `seconds` in which the sim was busy and could not receive reports."""
        self._began_at += seconds
        for known in self._known.values():
            known.reported_at += seconds

    def blocker(self, step: int, now: float) -> str | None:
        """Return the name of a recorder that the sim must wait for before it leaves `step`, or None.

        A required recorder that has restarted, died or stalled raises a RunError. Any other such recorder is dropped.
        """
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
        if now - (known.reported_at if known else self._began_at) > SILENCE_S:
            raise RunError(f"The recorder '{name}' has been silent for {SILENCE_S:g} s")
        if known and now - max(known.advanced_at, self._began_at) > STALL_S:
            raise RunError(f"The recorder '{name}' has made no progress for {STALL_S:g} s")
        return True
