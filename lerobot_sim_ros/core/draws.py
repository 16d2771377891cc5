"""The random numbers of conditions, which follow from an episode's seed alone."""

import zlib

from numpy.random import Generator, default_rng

PUSH_STEPS = (5, 30)  # the first and the last that a push may come at


def draws(seed: int, factor: str, *place: int | str) -> Generator:
    """A stream of its own for each seed, factor and place. Levels share it, and so differ in size alone."""
    return default_rng([seed, *(zlib.crc32(str(part).encode()) for part in (factor, *place))])


def push_step(seed: int) -> int:
    """The number of actions that have been applied when the push comes."""
    return int(draws(seed, "push", "step").integers(*PUSH_STEPS, endpoint=True))
