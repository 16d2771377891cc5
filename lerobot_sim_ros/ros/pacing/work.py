"""Waits for the user's node without blocking the sim's only thread."""

import math
from collections.abc import Callable, Generator

POLL_S = 0.05  # The polling interval for changes of the ROS graph, which trigger no callback.

# A task that waits without blocking. It yields the seconds until it should be resumed, and is resumed sooner if a
# message arrives.
type Work[T] = Generator[float, None, T]


class WallClock:
    """Provides ways to wait without blocking the thread. Each is a generator that yields the seconds to sleep.

    The time comes from the function `now`, which a test can replace.
    """

    def __init__(self, now: Callable[[], float]) -> None:
        self.now = now

    def until(self, condition: Callable[[], object], limit_s: float = math.inf) -> Work[bool]:
        """Wait until the condition is true, for at most `limit_s` seconds. Return whether it became true."""
        deadline = self.now() + limit_s
        while not condition():
            if (left_s := deadline - self.now()) <= 0:
                return False
            yield min(POLL_S, left_s)
        return True

    def pause(self, seconds: float) -> Work[None]:
        """Wait for this many seconds, without blocking the thread."""
        yield from self.until(lambda: False, seconds)
