"""Waiting for the user's node without blocking the sim's one thread."""

import math
from collections.abc import Callable, Generator

POLL_S = 0.05  # for changes of the ROS graph, which wake nobody

# Waits without blocking: it yields the seconds until it should go on, and goes on sooner after any message.
type Work[T] = Generator[float, None, T]


class WallClock:
    """Makes waits that do not block. They run on the given clock, which a test can replace."""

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
        """Wait for this many seconds."""
        yield from self.until(lambda: False, seconds)
