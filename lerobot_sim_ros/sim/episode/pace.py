"""Keeps the steps or ticks of an episode in lockstep from being faster than real time."""

LINGER_S = 0.5
LINGER_AT = 2


class Pace:
    """A trial also lingers once, so that it differs from full speed even where the sim is slower than real time."""

    def __init__(self, is_trial: bool) -> None:
        self._is_trial, self._count = is_trial, 0
        self._due_at: float | None = None

    def next_due_at(self, now: float, period_s: float) -> float:
        """Return the time at which the next step or tick may happen. Call it once for each, when that is ready."""
        self._due_at = max((now if self._due_at is None else self._due_at) + period_s, now)
        self._count += 1
        if self._is_trial and self._count == LINGER_AT:
            self._due_at += LINGER_S
        return self._due_at
