"""Computes p-values for many paired tests at once, and corrects them for the number of tests."""

import math

import numpy as np
from numpy.typing import NDArray

from .sequential import log_evidence


def paired_p_values(
    gained: NDArray[np.int64], lost: NDArray[np.int64], stopped_early: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """Return a p-value for each comparison of two sides, A and B, that ran the same episodes.

    `gained` counts the episodes that only B solved, and `lost` those that only A solved. The test is McNemar's exact
    two-sided test. For a comparison that stopped early, it is the sequential test.
    """
    from scipy.special import bdtr

    p_values: NDArray[np.float64] = np.minimum(1.0, 2 * bdtr(np.minimum(gained, lost), gained + lost, 0.5))
    flips = zip(gained[stopped_early].tolist(), lost[stopped_early].tolist(), strict=True)
    p_values[stopped_early] = [math.exp(-max(0.0, log_evidence(*counts))) for counts in flips]
    return p_values


def holm_corrected(p_values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Correct p-values for multiple tests by Holm's method.

    The probability that any corrected value falls below alpha by chance alone is at most alpha.
    """
    order = np.argsort(p_values)
    corrected = np.empty_like(p_values)
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(p_values), 0, -1))
    return np.minimum(1.0, corrected)
