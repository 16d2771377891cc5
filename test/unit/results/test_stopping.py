"""The stop rule and the intervals that go with it, on simulated agents."""

import math

import numpy as np
import pytest
from scipy.special import beta

from lerobot_sim_ros.results.statistics.compare import Comparison, significant
from lerobot_sim_ros.results.statistics.sequential import PRIOR, difference_interval, log_evidence, success_interval
from lerobot_sim_ros.results.statistics.stopping import Drop, StopRule
from perf.stopping import looks_to_a_drop


@pytest.mark.parametrize("rates", [[[0.5], [0.5]], [[0.8, 0.8, 0.2, 0.2], [0.2, 0.2, 0.8, 0.8]], [[0.5]] * 4])
def test_equal_agents_are_seldom_dropped_however_often_one_looks(rates):
    random, trials = np.random.default_rng(1), 2000 // math.comb(len(rates), 2)
    assert np.mean([looks_to_a_drop(rates, 100, random) is not None for _ in range(trials)]) <= 0.05


def test_a_worse_agent_is_dropped_soon():
    random = np.random.default_rng(2)
    assert np.median([looks_to_a_drop([[0.5], [0.8]], 400, random) for _ in range(200)]) < 70
    assert math.exp(log_evidence(9, 2)) == pytest.approx(2**11 * beta(9 + PRIOR, 2 + PRIOR) / beta(PRIOR, PRIOR))


def test_a_round_is_as_long_as_no_drop_can_come_sooner():
    rule = StopRule(["bad", "good", "other"])
    needed = rule.looks_to_next_drop(tasks=2)
    for _ in range(needed):
        assert not rule.drops
        rule.look({"bad": [False, False], "good": [True, True], "other": [True, False]})
    assert rule.drops == [Drop("bad", "good", needed, 2 * needed, 0)] and rule.running == ["good", "other"]


def test_the_intervals_of_a_stopped_run_hold_at_every_look_and_agree_with_the_test():
    spans = {(s, n): success_interval(s, n) for n in range(1, 61) for s in range(n + 1)}
    totals = (np.random.default_rng(3).random((1000, 60)) < 0.3).cumsum(axis=1).tolist()
    missed = [any(not spans[s, n][0] <= 30 <= spans[s, n][1] for n, s in enumerate(run, start=1)) for run in totals]
    assert 0.005 < np.mean(missed) <= 0.05
    for gained in range(8, 20):
        low, high = difference_interval(gained, 1, 40)
        assert (low >= 0) == (log_evidence(gained, 1) >= math.log(20)) and low < 100 * (gained - 1) / 40 < high


def test_several_comparisons_share_the_level():
    def flips(count):
        return Comparison(30, count, ("lost",) * count, ())

    assert significant([flips(6)], 0.05) == [True]  # The p-value is 0.031.
    assert significant([flips(6), flips(1)], 0.05) == [False, False]
    assert significant([flips(6), flips(12)], 0.05) == [True, True]
