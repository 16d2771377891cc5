"""Provides a test and two confidence intervals that stay valid when a run is checked repeatedly and stopped early.

All three use a betting martingale. An imaginary gambler starts with a wealth of 1, and bets on each episode against a
hypothesised value. The wealth is averaged over the possible sizes of the bet. If the hypothesised value is true, the
probability that the wealth ever reaches 1/ALPHA is at most ALPHA, by Ville's inequality.

Tasks may differ in difficulty, as long as each check adds one episode of every task.
"""

import math

import numpy as np
from numpy.typing import NDArray

ALPHA = 0.05
# Among the episodes that only one of two agents solves, the first agent's share has a Beta(PRIOR, PRIOR) prior.
# This value suits differences of 15 to 40 percentage points.
PRIOR = 3.0
_GRID = 2000


def log_evidence(only_one: int, only_other: int) -> float:
    """Return the log Bayes factor against the hypothesis that two agents are equally good.

    The arguments count the episodes that only the first agent solved, and that only the second agent solved.
    """
    flips = only_one + only_other
    return flips * math.log(2) + _log_beta(only_one + PRIOR, only_other + PRIOR) - _log_beta(PRIOR, PRIOR)


def success_interval(successes: int, episodes: int) -> tuple[float, float]:
    """Return a 95% interval for a success rate, in percent, that stays valid when the run stops early.

    This is Robbins's confidence sequence.
    """
    rates, failures = _midpoints(_GRID), episodes - successes
    log_likelihood = successes * np.log(rates) + failures * np.log1p(-rates)
    return _span(rates, _log_beta(successes + 1, failures + 1) - log_likelihood, successes / episodes, 1 / _GRID)


def difference_interval(gained: int, lost: int, pairs: int) -> tuple[float, float]:
    """Return a 95% interval for a difference of paired success rates that stays valid when the run stops early.

    The interval is in percentage points. It holds every difference that the test of `log_evidence` does not reject.
    """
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
    values: NDArray[np.float64], log_wealth: NDArray[np.float64], observed: float, step: float
) -> tuple[float, float]:
    """Return the interval, in percent, that covers the candidate `values` which the sequential test does not reject.

    The interval always includes the `observed` value.
    """
    kept = values[log_wealth < -math.log(ALPHA)]
    low, high = min([observed, *(kept - step / 2)]), max([observed, *(kept + step / 2)])
    return round(100 * float(low), 2) + 0.0, round(100 * float(high), 2)  # Adding 0.0 turns -0.0 into 0.0.
