"""`compare` and `--fail_below` look at every latency of a run."""

from harness import run
from made_up import summary_of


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
