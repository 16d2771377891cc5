"""Measures how often `--eval.stop_early` wrongly drops a simulated agent, and how soon it drops a worse one."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.stats import binom

from lerobot_sim_ros.results.statistics.sequential import ALPHA
from lerobot_sim_ros.results.statistics.stopping import StopRule

COMPARISONS = 2000
EQUALS = {
    "two at 50%": [[0.5], [0.5]],
    "two at 90%": [[0.9], [0.9]],
    "two, strong on other tasks": [[0.95] * 5 + [0.05] * 5, [0.05] * 5 + [0.95] * 5],
    "two, somewhat stronger on other tasks": [[0.7, 0.3], [0.3, 0.7]],
    "five at 50%": [[0.5]] * 5,
}


def looks_to_a_drop(rates: Sequence[Sequence[float]], looks: int, random: np.random.Generator) -> int | None:
    """Simulate early stopping, and return the number of rounds until an agent is dropped, or None if none is.

    `rates` has each agent's probability of success on each task.
    """
    names = [str(number) for number in range(len(rates))]
    rule = StopRule(names)
    for outcomes in (random.random((looks, *np.shape(rates))) < rates).tolist():
        rule.look(dict(zip(names, outcomes, strict=True)))
        if rule.drops:
            return rule.looks
    return None


def mcnemar_power(low: float, high: float, episodes: int) -> float:
    """Return the power of the exact two-sided McNemar test, for two independent agents with these success rates."""
    gains, losses = high * (1 - low), low * (1 - high)
    flips, gained = np.arange(episodes + 1)[:, None], np.arange(episodes + 1)
    chance = binom.pmf(flips, episodes, gains + losses) * binom.pmf(gained, flips, gains / (gains + losses))
    return float(chance[2 * binom.sf(gained - 1, flips, 0.5) < ALPHA].sum())


def stopping(folder: Path) -> dict[str, object]:
    random = np.random.default_rng(0)
    figures: dict[str, object] = {}
    for name, rates in EQUALS.items():
        dropped = [looks_to_a_drop(rates, 500, random) is not None for _ in range(COMPARISONS)]
        figures[name] = np.mean(dropped)
    decided = np.array([looks_to_a_drop([[0.5], [0.8]], 1000, random) for _ in range(COMPARISONS)], float)
    for most in (50, 100, 150):
        power, used = np.mean(decided <= most), np.minimum(decided, most)
        fixed = next(episodes for episodes in range(1, 1000) if mcnemar_power(0.5, 0.8, episodes) >= power)
        figures[f"50% against 80%, of {most}"] = {"power": power, "median": np.median(used), "fixed_test": fixed}
    return figures
