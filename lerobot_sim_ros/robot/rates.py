"""Computes which ticks of a node's timer belong to which simulator steps, and when a camera is due."""

import math
from fractions import Fraction


def exact(rate: float) -> Fraction:
    """Return a rate as the exact fraction of its decimal form, so that 29.97 becomes 2997/100."""
    return Fraction(str(rate))


def period_ns(rate: float) -> int:
    """Return the period of a rate in nanoseconds, rounded up so that a timer of that rate fires in every period."""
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
    """Maps the ticks of a timer at `hz` to simulator steps at `fps`. Tick k is at k / hz, and step n at n / fps."""

    def __init__(self, hz: float, fps: float) -> None:
        self.hz, self.period_ns = hz, period_ns(hz)
        self._ticks_a_step = exact(hz) / exact(fps)

    def before(self, step: int) -> range:
        """Return the timer ticks that publish this step's observation.

        These are the ticks after the time of the previous step, up to and including the time of this step.
        """
        return range(self._last(step - 1) + 1 if step else 0, self._last(step) + 1)

    def step_ns(self, step: int) -> int:
        """Return the time at which a step begins, in nanoseconds since the timer's tick 0."""
        return math.ceil(step * self._ticks_a_step * self.period_ns)

    def _last(self, step: int) -> int:
        return math.floor(step * self._ticks_a_step)
