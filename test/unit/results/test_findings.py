"""The findings and the terminal's table, on scores that are made up in process."""

import re
import time
from dataclasses import replace
from itertools import permutations, product

import numpy as np
import pytest
from made_up import made_up, only_one_scored, summary_of

from lerobot_sim_ros.core.conditions import FACTORS, expanded
from lerobot_sim_ros.results.cells import cells_of
from lerobot_sim_ros.results.contrasts import Contrasts
from lerobot_sim_ros.results.findings import findings
from lerobot_sim_ros.results.statistics.compare import Comparison, significant
from lerobot_sim_ros.results.statistics.significance import holm_corrected, paired_p_values
from lerobot_sim_ros.results.summary import Summary


def found(solved, **grid):
    return summary_of(solved, **grid).metrics["findings"]


@pytest.mark.parametrize(
    ("flag", "values", "field", "bad", "sentence"),
    [
        ("latencies_ms", [0, 50, 100], "latency_ms", 100, "than at 0 ms: 11% at 100 ms"),
        ("latencies_ms", [50, 100], "latency_ms", 100, "than at 50 ms: 11% at 100 ms"),
        (
            "inferences",
            ["sync", "async", "rtc"],
            "inference",
            "rtc",
            "than with sync inference: 11% with rtc inference",
        ),
        ("conditions", ["nominal", "mass:1", "mass:3"], "condition", "mass:3", "than under nominal: 11% under mass:3"),
        ("conditions", ["mass:1", "camera:3"], "condition", "camera:3", "than under mass:1: 11% under camera:3"),
    ],
)
def test_a_fall_is_from_the_natural_baseline_in_any_order_of_the_flags(flag, values, field, bad, sentence):
    for order in permutations(values):
        lines = found(lambda key: 2 if getattr(key, field) == bad else 18, **{flag: list(order)})
        assert lines == [f"Significantly worse {sentence} (from 100%)."]


def test_a_fall_of_any_agent_in_the_grids_last_corner_is_found_along_every_axis():
    grid = {"conditions": ["nominal", "mass:3"], "inferences": ["sync", "async"], "latencies_ms": [0, 100]}
    corner = ("b", "mass:3", 100, "async")
    lines = found(lambda key: 18 if key.agent == "a" else 1 if key.cell == corner else 17, agents="ab", **grid)
    fall = "6% for b under mass:3 with async inference at 100 ms (from 94%)."
    assert lines[0].startswith("Best under nominal with sync inference at 0 ms: a, with 18 of 18.")
    assert lines[1:] == [
        "Not shown to be worse than a under nominal with sync inference at 0 ms: b.",
        "Significantly worse than a: 6% for b under mass:3 with async inference at 100 ms (from 100% for a).",
        f"Significantly worse than under nominal: {fall}",
        f"Significantly worse than with sync inference: {fall}",
        f"Significantly worse than at 0 ms: {fall}",
    ]


def test_a_fall_that_may_be_chance_is_shown_and_an_all_clear_names_what_was_tested():
    grid = {"agents": "ab", "conditions": ["mass:1"], "latencies_ms": [0, 50, 100], "n_episodes": 3}
    assert found(lambda key: 3 - int(key.latency_ms / 33) if key.agent == "b" else 3, **grid)[1:] == [
        "Worse than at 0 ms, but perhaps by chance: 0% for b under mass:1 at 100 ms (from 100%), "
        "p = 0.25, corrected 1. None of the 2 falls is larger, or significant."
    ]
    assert found(lambda key: 3, **grid)[1:] == [
        "Success at 50 ms or 100 ms was no lower than at 0 ms, for any of the 2 agents under mass:1."
    ]
    assert found(lambda key: 9) == []


def test_no_success_and_the_best_agent_are_claimed_only_where_they_hold():
    grid = {"agents": "ab", "latencies_ms": [200, 0]}
    assert found(lambda key: 16 if (key.agent, key.latency_ms) == ("b", 0) else 0, **grid) == [
        "The highest score is 16 of 18 for b at 0 ms. Every agent scores 0% at 200 ms.",
        "Significantly worse than b: 0% for a at 0 ms (from 89% for b).",
        "Significantly worse than at 0 ms: 0% for b at 200 ms (from 89%).",
    ]
    assert found(lambda key: 0, **grid)[0] == "No agent succeeded at any of the 2 latencies."
    lines = found(lambda key: 18 if (key.agent == "a") == (key.latency_ms == 200) else 2, **grid)
    assert lines[0].startswith("Best at 200 ms: a, with 18 of 18.") and lines[1:] == [
        "Significantly worse than a: 11% for b at 200 ms (from 100% for a).",
        "Significantly better than a: 100% for b at 0 ms (from 11% for a).",
        "Significantly worse than at 0 ms: 11% for b at 200 ms (from 100%).",
        "Significantly better than at 0 ms: 100% for a at 200 ms (from 11%).",
    ]


def test_a_checkpoint_is_held_to_every_earlier_one_of_its_own_training_run():
    solved = {"a/1": 0, "a/2": 18, "a/3": 12, "a/4": 6, "b/5": 0}
    for agents in (list(solved), list(solved)[::-1]):
        summary = summary_of(lambda key: solved[key.agent], agents=agents)
        fall = "Significantly worse than an earlier checkpoint: 33% for a/4 (from 100% for a/2)."
        assert summary.metrics["findings"][-1] == fall
        assert re.findall(r"^(\S+) .*below the earlier (\S+)", summary.table(), re.MULTILINE) == [("a/4", "a/2")]
    assert found(lambda key: 19 - int(key.agent), agents="12")[-1] == (
        "Worse than an earlier checkpoint, but perhaps by chance: 94% for 2 (from 100% for 1), p = 1."
    )


@pytest.mark.parametrize(
    ("solved", "sentence"),
    [
        ([9, 2, 5], "Weakest task{}: push/1, with 2 of 18. The next lowest has 5."),
        ([2, 9, 2], "Tied for weakest task{}: push/0 and push/2, each with 2 of 18. The next lowest has 9."),
        ([18, 18, 18], "The 3 tasks are tied{}, each with 18 of 18."),
    ],
)
def test_the_weakest_task_is_a_finding(solved, sentence):
    assert found(lambda key: solved[key.task_id], tasks=3) == [sentence.format("")]
    scoped = found(lambda key: solved[key.task_id] if key.agent == "b" else 0, tasks=3, agents="ab", latencies_ms=[50])
    assert sentence.format(" for b at 50 ms") in scoped


def test_a_tie_is_called_a_tie():
    summary = summary_of(lambda key: 9, agents="abc")
    assert summary.metrics["findings"] == ["The 3 agents are tied, each with 9 of 18."]
    assert len(re.findall(r"\+0\.0 +c .* tied$", summary.table(), re.MULTILINE)) == 2
    best, others = found(lambda key: 8 if key.agent == "b" else 9, agents="abc")
    assert best.startswith("Tied for best: a and c, each with 9 of 18.") and others.endswith("than c: b.")


@pytest.mark.parametrize("conditions", [["mass:1"], ["mass:1", "mass:3"]])
def test_the_only_checkpoint_that_was_scored_is_named_and_not_ranked(conditions):
    summary = only_one_scored(conditions=conditions, latencies_ms=[0, 100])
    lines = summary.metrics["findings"]
    assert lines[0].startswith("Significantly worse than at 0 ms: 11% for 020 under mass:1 at 100 ms (from 100%)")
    assert not re.search("Best|agents|checkpoint", " ".join(lines))
    assert re.search(r"100 ms +2/18 .* -88\.9 +0 ms ", summary.table())


def test_rates_after_an_early_stop_are_those_of_the_shared_episodes():
    solved = {"1": 30, "2": 29, **dict.fromkeys("34567", 0)}
    lines = found(lambda key: solved[key.agent], agents=list(solved), n_episodes=40, stop_early=True)
    after = re.fullmatch(r"Dropped 3 after (\d+) episode\(s\) of each task: .*", lines[2])[1]
    assert lines[5] == "Also dropped for their scores: 6 and 7."
    assert re.search(rf"0% for 3 \(from 100% for [12], on the {after} episodes that both ran\)", lines[7])


def test_the_correction_is_for_all_axes_together():
    """Seven lost episodes have p = 0.016, which is significant among three tests, but not among four."""
    assert found(lambda key: 11 if key.latency_ms else 18, latencies_ms=[0, 100])[0].startswith("Significantly worse")
    grid = {"latencies_ms": [0, 100], "conditions": ["nominal", "mass:1"]}
    lines = found(lambda key: 11 if key.latency_ms and key.condition else 18, **grid)
    assert len(lines) == 2 and all(line.endswith("p = 0.016, corrected 0.062.") for line in lines)


def test_the_fast_tests_agree_with_those_of_compare():
    counts = list(product((0, 1, 4, 13, 30), (0, 2, 13, 45), (False, True)))
    slow = [Comparison(99, 50, (None,) * lost, (None,) * gained, stopped) for gained, lost, stopped in counts]
    p_values = paired_p_values(*map(np.array, zip(*counts, strict=True)))
    assert p_values == pytest.approx([comparison.p_value for comparison in slow])
    for alpha in (0.001, 0.007, 0.05, 0.1, 0.6):
        assert (holm_corrected(p_values) < alpha).tolist() == significant(slow, alpha)
    assert holm_corrected(np.array([0.04, 0.03])).tolist() == [0.06, 0.06]


def test_a_large_grid_has_few_short_findings_and_takes_little_time():
    agents, conditions = [f"{step:03}" for step in range(100)], expanded(["all"], FACTORS)
    header, scores = made_up(
        lambda key: 0 if key.condition.endswith("3") or key.agent > "089" else 24,
        agents=agents,
        conditions=conditions,
        n_episodes=24,
    )
    cells, started = cells_of(header, scores), time.process_time()
    lines = findings(cells, [])
    assert time.process_time() - started < 5
    assert len(lines) == 4 and max(map(len, lines)) < 400
    assert f"The same holds in {90 * 9 - 3} more cell(s), under friction:3, mass:3, " in lines[2]
    assert lines[3].startswith("Significantly worse than an earlier checkpoint") and f"{10 * 19 - 3} more" in lines[3]


def test_the_terminal_names_each_rows_baseline_and_metrics_json_keeps_the_first_cell():
    solved = {("a", ""): 18, ("a", "mass:3"): 12, ("b", ""): 15, ("b", "mass:3"): 2}
    summary = summary_of(lambda key: solved[key.cell[:2]], agents="ab", conditions=["nominal", "mass:3"])
    rows = [re.split(r"  +", line)[5:] for line in summary.table().splitlines()[1:5]]
    assert [row[:2] for row in rows] == [[], ["-33.3", "nominal"], ["-16.7", "a"], ["-72.2", "nominal"]]
    assert [row[3:] for row in rows[1:]] == [["not significant: p = 0.031, corrected 0.062"], [], ["significant"]]
    assert summary.metrics["cells"][3]["difference"]["points"] == pytest.approx(100 * (2 - 18) / 18)
    table = summary_of(lambda key: 2 if key.latency_ms else 15, latencies_ms=[100, 0]).table()
    assert re.search(r"^at 100 ms .* -72\.2 +0 ms .*held for 100 ms; significant$", table, re.MULTILINE)


def test_a_significant_test_whose_interval_includes_zero_shows_its_p_value():
    (contrast,) = Contrasts(summary_of(lambda key: 12 if key.latency_ms else 18, latencies_ms=[0, 100]).cells).all
    assert contrast.verdict(contrast.interval()) == "significant"
    assert contrast.verdict((-50, 1)) == "significant: p = 0.031"


def test_a_shard_compares_only_cells_with_episodes_in_common():
    header, scores = made_up(lambda key: 9, tasks=2, conditions=["nominal", "mass:1"], latencies_ms=[0, 100])
    header = replace(header, shard=(1, 3))
    planned = set(header.planned_keys())
    summary = Summary(header, [score for score in scores if score.key in planned], [])
    assert [(x.cell.title, x.baseline.title) for x in Contrasts(summary.cells).all] == [
        ("nominal, 100 ms", "nominal, 0 ms"),
        ("mass:1, 100 ms", "mass:1, 0 ms"),
    ]
    assert summary.metrics["findings"] == [] and "+0.0" in summary.table()
