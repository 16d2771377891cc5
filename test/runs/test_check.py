"""`check` passes on every benchmark, and each of its rules can fail."""

import numpy as np
import pytest
from harness import ARM, BROKEN, ROOT, as_flags, read_json, run
from PIL import Image

from lerobot_sim_ros.core.manifest import local_benchmarks

FACTOR_RULE = "each factor changes an episode, and no later one"

GOLDEN = ROOT / "test/golden"


@pytest.mark.parametrize("name", [*local_benchmarks(), "reach_arm"])
@pytest.mark.long
def test_every_benchmark_passes_and_its_cameras_look_as_they_did(name, tmp_path):
    entry = local_benchmarks().get(name)
    flags = [f"--env.type={name}", *as_flags("env.", entry.smoke)] if entry else ARM
    flags += ["--env.task_ids=[0]"] if entry and "task_ids" in entry.smoke else []  # Building a second task is slow.
    output = run("check", *flags, "--steps=3", f"--output_dir={tmp_path}")
    assert output.count("pass ") >= 10 and "FAIL" not in output and "pass  fps is that of the physics" in output
    assert "pass  each factor changes an episode" in output
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in (GOLDEN / name).glob("*.png")}
    for path in tmp_path.iterdir():
        golden = Image.open(GOLDEN / name / path.name)
        now = np.asarray(Image.open(path).resize(golden.size, Image.Resampling.BOX), float)
        turned = (now, now[::-1], now[:, ::-1], now[::-1, ::-1], now[..., ::-1])
        errors = [np.abs(variant - np.asarray(golden)).mean() for variant in turned]
        assert errors[0] < 4 and np.argmin(errors) == 0  # GL drivers differ a little.


@pytest.mark.parametrize(
    ("flag", "rule"),
    [
        ("fault=shape", "shapes, dtypes and names"),
        ("fault=silent", "is_success is reported"),
        ("fault=history", "the same key gives the same episode"),
        ("fault=process", "ROS equals direct stepping"),
        ("fault=pixel_reward", "skipped rendering changes nothing"),
        (
            "fault=painted",
            f"{FACTOR_RULE}: these factors did not change the episode: camera, light, colour",
        ),
        ("fault=drifting", "a finished episode is frozen"),
        ("fault=early", "the step cap holds"),
        ("task=Endless-v0", "the step cap holds"),
        ("fault=blank", "frames are not blank"),
        ("fault=slow_motion", "fps is that of the physics"),
        ("fault=torch", "no torch import"),
        ("fault=child", "nothing is left running"),
    ],
)
def test_each_rule_can_fail(flag, rule, tmp_path):
    flags = ["--env.type=broken", "--env.discover_packages_path=broken_envs", f"--env.{flag}"]
    assert f"FAIL  {rule}" in run("check", *flags, f"--output_dir={tmp_path}", code=1)


def test_short_episodes_pass_and_a_build_that_fails_shows_its_output(tmp_path):
    assert "pass  ROS equals" in run("check", *BROKEN, "--env.fault=short", f"--output_dir={tmp_path}")
    assert "the licence server is down" in run(
        "check", *BROKEN, "--env.fault=unbuilt", f"--output_dir={tmp_path}", code=2
    )


def test_list():
    rows = {line.split()[0]: line for line in run("list", ARM[1]).splitlines()}
    assert "ready" in rows["libero"] and "libero_90" in rows["libero"] and "ready" in rows["reach_arm"]
    assert "needs a server" in rows["robotwin"] and "batches natively" in rows["isaaclab_arena"]


def test_a_local_envhub_repository_runs_like_any_other(tmp_path):
    (tmp_path / "env.py").write_text(
        "import gymnasium, reach_arm\n"
        "def make_env(n_envs, use_async_envs):\n"
        "    return gymnasium.make('reach_arm/Reach-v0')\n"
    )
    flags = ["eval", "--env.type=envhub", f"--env.hub_path={tmp_path}", "--agent=random", "--eval.n_episodes=1"]
    flags += ["--workers=1", f"--output_dir={tmp_path / 'out'}"]
    assert "--env.trust_remote_code=true" in run(*flags, code=2)
    assert "overall" in run(*flags, "--env.trust_remote_code=true")
    # The repository names no fps, for which lerobot says 30.
    assert read_json(tmp_path / "out/metrics.json")["settings"]["simulator"]["fps"] == 20
