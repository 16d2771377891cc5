"""A test and two intervals that stay valid however often they are looked at, and so also where a run stopped early.

Each is a bet against a value, mixed over stakes. By Ville's inequality it ever pays 1/ALPHA with probability ALPHA at
most. Tasks may differ, as long as each look adds one episode of every task.
"""

import math

import numpy as np
from numpy.typing import NDArray

ALPHA = 0.05
PRIOR = 3.0  # of the beta distribution over the share of flips that go one way; it suits differences of 15 to 40 points
_GRID = 2000


def log_evidence(only_one: int, only_other: int) -> float:
    """Against two agents being equally good, from the numbers of episodes that only one of them solved."""
    flips = only_one + only_other
    return flips * math.log(2) + _log_beta(only_one + PRIOR, only_other + PRIOR) - _log_beta(PRIOR, PRIOR)


def success_interval(successes: int, episodes: int) -> tuple[float, float]:
    """Robbins's 95% confidence sequence for a success rate, in percent."""
    rates, failures = _midpoints(_GRID), episodes - successes
    log_likelihood = successes * np.log(rates) + failures * np.log1p(-rates)
    return _span(rates, _log_beta(successes + 1, failures + 1) - log_likelihood, successes / episodes, 1 / _GRID)


def difference_interval(gained: int, lost: int, pairs: int) -> tuple[float, float]:
    """The paired differences that the bet of `log_evidence` does not rule out, in percentage points."""
    differences, shares = 2 * _midpoints(_GRID)[:, None] - 1, _midpoints(200)
    stakes = (2 * shares - 1) / np.where(shares > 0.5, 1 + differences, 1 - differences)
    outcomes = {1: gained, -1: lost, 0: pairs - gained - lost}
    log_wealth = sum(times * np.log1p(stakes * (outcome - differences)) for outcome, times in outcomes.items())
    weights = (shares * (1 - shares)) ** (PRIOR - 1)
    mixed = np.logaddexp.reduce(log_wealth + np.log(weights / weights.sum()), axis=1)
    return _span(differences[:, 0], mixed, (gained - lost) / pairs, 2 / _GRID)


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


def _midpoints(count: int) -> NDArray[np.float64]:
    return (np.arange(count) + 0.5) / count


def _span(
    values: NDArray[np.float64], log_wealth: NDArray[np.float64], seen: float, step: float
) -> tuple[float, float]:
    kept = values[log_wealth < -math.log(ALPHA)]
    low, high = min([seen, *(kept - step / 2)]), max([seen, *(kept + step / 2)])
    return round(100 * float(low), 2) + 0.0, round(100 * float(high), 2)  # adding turns -0.0 into 0.0
