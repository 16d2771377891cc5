"""Provides the random numbers for conditions (changes to the simulated world), derived from the episode's seed."""

import zlib

from numpy.random import Generator, default_rng

PUSH_STEPS = (5, 30)  # The earliest and the latest step at which an object may be pushed.


def random_stream(seed: int, factor: str, *labels: int | str) -> Generator:
    """Return the random generator for one kind of change to the world (`factor`), such as `light`, in one episode.

    The numbers depend only on the episode's seed, the factor and the `labels`. The labels name what the numbers are
    for, such as a step or a camera. `light:1` and `light:3` get the same numbers, so they make the same change at
    different sizes.
    """
    return default_rng([seed, *(zlib.crc32(str(part).encode()) for part in (factor, *labels))])


def push_step(seed: int) -> int:
    """Return the step at which the `push` condition pushes an object, in the episode that has this seed."""
    return int(random_stream(seed, "push", "step").integers(*PUSH_STEPS, endpoint=True))
