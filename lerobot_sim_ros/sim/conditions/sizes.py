"""Samples the sizes of random changes to the world, such as how far a camera moves.

Each size is at least half of the given limit, so that every episode really changes.
"""

import numpy as np
from numpy.typing import NDArray


def amount(rng: np.random.Generator, limit: float) -> float:
    """Return a random magnitude between limit / 2 and limit."""
    return limit * rng.uniform(0.5, 1)


def signed(rng: np.random.Generator, limit: float) -> float:
    """Return a random value whose magnitude is between limit / 2 and limit, and whose sign is random."""
    return amount(rng, limit) * float(rng.choice((-1, 1)))


def ratio(rng: np.random.Generator, limit: float) -> float:
    """Return a random multiplier between sqrt(limit) and limit or, with equal probability, its reciprocal."""
    return float(limit ** signed(rng, 1))


def vector(rng: np.random.Generator, limit: float, dimensions: int = 3) -> NDArray[np.float64]:
    """Return a vector in a random direction, with a random length between limit / 2 and limit."""
    direction = rng.normal(size=dimensions)
    return direction / np.linalg.norm(direction) * amount(rng, limit)
