"""Waiting for the user's node without blocking the sim's one thread."""

import math
import time
from collections.abc import Callable, Generator

POLL_S = 0.05  # for changes of the ROS graph, which wake nobody

# Waits without blocking: it yields the seconds until it should go on, and goes on sooner after any message.
type Work[T] = Generator[float, None, T]


def until(condition: Callable[[], object], limit_s: float = math.inf) -> Work[bool]:
    """Returns whether the condition came true in time."""
    deadline = time.monotonic() + limit_s
    while not condition():
        if (left_s := deadline - time.monotonic()) <= 0:
            return False
        yield min(POLL_S, left_s)
    return True


def pause(seconds: float) -> Work[None]:
    """Let this much wall time pass."""
    yield from until(lambda: False, seconds)
