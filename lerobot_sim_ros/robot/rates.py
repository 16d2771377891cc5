"""Matches the periods of the user's timer to simulator steps, and computes when a camera must publish an image."""

import math
from fractions import Fraction


def exact(rate: float) -> Fraction:
    """Return a rate as the exact fraction of its decimal form, so that 29.97 becomes 2997/100."""
    return Fraction(str(rate))


def period_ns(rate: float) -> int:
    """Return the period of a rate in Hz, in nanoseconds.

    It is rounded up, so that advancing the clock by this much always fires a timer of that rate.
    """
    return math.ceil(10**9 / exact(rate))


def is_due(number: int, rate: float, hz: float | None) -> bool:
    """Return whether an event that repeats at `hz` falls on iteration `number` of a loop that runs at `rate`.

    If `hz` is None, the event happens in every iteration.
    """
    if hz is None:
        return True
    share = exact(hz) / exact(rate)
    return math.floor(number * share) > math.floor((number - 1) * share)


class Ticks:
    """Matches the firings (ticks) of a timer that runs at `hz` to the steps of a simulator that runs at `fps`.

    Tick k happens at k / hz seconds, and step n at n / fps seconds.
    """

    def __init__(self, hz: float, fps: float) -> None:
        self.hz, self.period_ns = hz, period_ns(hz)
        self._ticks_a_step = exact(hz) / exact(fps)

    def before(self, step: int) -> range:
        """Return the numbers of the timer periods in which the user's node receives this step's observation.

        These are the periods that start after the previous step's time, up to and including this step's time.
        """
        return range(self._last(step - 1) + 1 if step else 0, self._last(step) + 1)

    def step_ns(self, step: int) -> int:
        """Return the time at which a step begins, in nanoseconds since the timer first fired."""
        return math.ceil(step * self._ticks_a_step * self.period_ns)

    def _last(self, step: int) -> int:
        return math.floor(step * self._ticks_a_step)
