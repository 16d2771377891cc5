"""`compare`."""

import json

import pytest
from harness import lerobot_eval, run
from made_up import summary_of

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
    output = run("compare", a, b, code=1)
    assert "Succeeded in A only: 9" in output and "easy/3 episode 9 (seed 1009)" in output
    assert "significantly better" in run("compare", b, a)
    assert "No significant difference" in run("compare", a, b, "--alpha=0.01")
    assert "not comparable" in run("compare", a, stored(tmp_path / "c", [1] * 30, seed=5), code=2)
    assert "Has that run finished?" in run("compare", a, tmp_path, code=2)


def test_compare_reads_lerobot_evals_own_output(pusht_run, tmp_path):
    flags, ours = pusht_run
    lerobot_eval(tmp_path / "theirs", *flags)
    assert "B: 0/6" in run("compare", tmp_path / "theirs", ours)


def test_the_gates_look_at_every_latency(tmp_path):
    for name, late in (("a", 18), ("b", 2)):
        summary_of(lambda key, late=late: late if key.latency_ms else 18, latencies_ms=[0, 100]).write(tmp_path / name)
    output = run("compare", tmp_path / "a", tmp_path / "b", code=1)
    assert "nominal at 100 ms: A (random) 18/18, B (random) 2/18" in output and "worse than A in 1 of 2" in output
    summary_of(lambda key: 18, latencies_ms=[0, 50]).write(tmp_path / "other")
    assert "only one run has them: the cells at 50, 100 ms" in run("compare", tmp_path / "b", tmp_path / "other")
    flags = ["--env.type=metaworld", "--env.task=reach-v3", "--agent=expert", "--eval.n_episodes=1", "--workers=1"]
    flags += ["--sim.latency_ms=0,2000", "--eval.max_episode_steps=100", f"--output_dir={tmp_path / 'c'}"]
    assert "Success is 0.0% at 2000 ms, below" in run("eval", *flags, "--fail_below=50", code=1)
