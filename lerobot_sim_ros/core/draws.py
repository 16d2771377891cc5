"""Provides the random numbers for conditions (changes to the simulated world), derived from the episode's seed."""

import zlib

from numpy.random import Generator, default_rng

PUSH_STEPS = (5, 30)  # The earliest and the latest step at which an object may be pushed.


def random_stream(seed: int, factor: str, *labels: int | str) -> Generator:
    """Return a random generator that is unique to an episode's seed, a condition factor and further labels.

    The labels name what the numbers are for, such as a step or a camera. All levels of a factor get the same numbers,
    so a higher level is the same change at a larger size.
    """
    return default_rng([seed, *(zlib.crc32(str(part).encode()) for part in (factor, *labels))])


def push_step(seed: int) -> int:
    """Return the step at which the `push` condition pushes an object, in the episode that has this seed."""
    return int(random_stream(seed, "push", "step").integers(*PUSH_STEPS, endpoint=True))
