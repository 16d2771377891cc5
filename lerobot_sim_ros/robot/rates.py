"""Which ticks of a node's timer belong to which steps of the physics, and when a camera is due."""

import math
from fractions import Fraction


def exact(rate: float) -> Fraction:
    """The rate as it was written: 29.97 is 2997/100."""
    return Fraction(str(rate))


def period_ns(rate: float) -> int:
    """Rounded up, so that a timer of this rate is due after each."""
    return math.ceil(10**9 / exact(rate))


def is_due(number: int, rate: float, hz: float | None) -> bool:
    """Whether something that happens `hz` times a second does so at this one of `rate` occasions. None is always."""
    if hz is None:
        return True
    share = exact(hz) / exact(rate)
    return math.floor(number * share) > math.floor((number - 1) * share)


class Ticks:
    """Tick k is at k / `hz` seconds of an episode, and step n at n / `fps`."""

    def __init__(self, hz: float, fps: float) -> None:
        self.hz, self.period_ns = hz, period_ns(hz)
        self._ticks_a_step = exact(hz) / exact(fps)

    def before(self, step: int) -> range:
        """Those that show this step's observation: after the step before it, and up to its own time."""
        return range(self._last(step - 1) + 1 if step else 0, self._last(step) + 1)

    def step_ns(self, step: int) -> int:
        """When a step begins on the ticks' clock, from tick 0."""
        return math.ceil(step * self._ticks_a_step * self.period_ns)

    def _last(self, step: int) -> int:
        return math.floor(step * self._ticks_a_step)
