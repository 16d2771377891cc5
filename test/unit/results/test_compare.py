"""`compare` pairs the episodes of two runs, and fails if the second is significantly worse."""

import json

import pytest
from harness import run_here

from lerobot_sim_ros import load_results
from lerobot_sim_ros.results.statistics.compare import Comparison


def stored(folder, successes, seed=1000):
    entries = [{"episode_ix": k, "seed": seed + k, "success": bool(x)} for k, x in enumerate(successes)]
    folder.mkdir()
    task = {"task_group": "easy", "task_id": 3, "metrics": {"per_episode": entries}}
    (folder / "eval_info.json").write_text(json.dumps({"per_task": [task]}))
    return folder


def test_a_significant_regression_exits_with_1(tmp_path):
    a = stored(tmp_path / "a", [1] * 9 + [0] + [1] * 10 + [0] * 10)
    b = stored(tmp_path / "b", [0] * 9 + [1] + [1] * 10 + [0] * 10)
    result = Comparison.of(load_results(a), load_results(b))
    assert result.p_value == pytest.approx(2 * 11 / 1024) and result.difference == pytest.approx(-80 / 3)
    assert result.interval == pytest.approx((-25 - 19.37, -25 + 19.37), abs=0.01)
    output = run_here("compare", a, b, code=1)
    assert "Succeeded in A only: 9" in output and "easy/3 episode 9 (seed 1009)" in output
    assert "significantly better" in run_here("compare", b, a)
    assert "No significant difference" in run_here("compare", a, b, "--alpha=0.01")
    assert "not comparable" in run_here("compare", a, stored(tmp_path / "c", [1] * 30, seed=5), code=2)
    assert "Has that run finished?" in run_here("compare", a, tmp_path, code=2)
