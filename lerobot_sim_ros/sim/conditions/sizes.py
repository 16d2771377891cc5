"""Random amounts for a level. Each lies between half of its limit and all of it, so that no episode is nominal."""

import numpy as np
from numpy.typing import NDArray


def amount(random: np.random.Generator, limit: float) -> float:
    """Positive."""
    return limit * random.uniform(0.5, 1)


def signed(random: np.random.Generator, limit: float) -> float:
    """As often negative as positive."""
    return amount(random, limit) * float(random.choice((-1, 1)))


def ratio(random: np.random.Generator, limit: float) -> float:
    """From the square root of the limit to the limit, or as often one over that."""
    return float(limit ** signed(random, 1))


def vector(random: np.random.Generator, limit: float, dimensions: int = 3) -> NDArray[np.float64]:
    """Of such a length, in any direction."""
    direction = random.normal(size=dimensions)
    return direction / np.linalg.norm(direction) * amount(random, limit)
