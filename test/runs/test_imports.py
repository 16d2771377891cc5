"""What runs without torch, and what without ROS: the installed command, with that package made unimportable."""

import os
import sys
from pathlib import Path

import pytest
from dataset_checks import open_dataset
from harness import PUSHT, ROOT, command, essence, journaled, run
from made_up import flips, with_successes

PROGRAM = Path(sys.executable).with_name("lerobot-sim-ros")
ROS = ["rclpy", "rosidl_parser", "builtin_interfaces", "sensor_msgs", "std_msgs"]
UNINSTALL = """
import sys

class Missing:
    def find_spec(self, name, path, target=None):
        if name in {}:
            raise ModuleNotFoundError(name, name=name)

sys.meta_path.insert(0, Missing())
"""


@pytest.fixture
def without(tmp_path):
    def run_without(modules, *arguments, code=0):
        (tmp_path / "sitecustomize.py").write_text(UNINSTALL.format(modules))
        return command(PROGRAM, *arguments, env={"PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT)])}).wait(code)

    return run_without


@pytest.mark.parametrize(
    "flags",
    [
        [*PUSHT, "--agent=random"],
        ["--env.type=metaworld", "--env.task=reach-v3", "--agent=expert"],
        ["--env.type=aloha", "--agent=random"],
    ],
)
def test_a_second_run_needs_no_torch(flags, without, tmp_path):
    flags = ["eval", *flags, "--eval.n_episodes=1", "--eval.max_episode_steps=4"]
    run(*flags, f"--output_dir={tmp_path / 'first'}")
    output = without(["torch", "pydantic"], *flags, f"--output_dir={tmp_path / 'second'}")
    assert output.startswith("Preparing the evaluation\n") and essence(tmp_path / "first") == essence(
        tmp_path / "second"
    )


def test_a_plugins_settings_are_not_cached(tmp_path):
    flags = ["--env.type=reach_arm", "--env.discover_packages_path=reach_arm", "--print_plan=true"]
    run("sim", *flags, env={"XDG_CACHE_HOME": str(tmp_path)})
    run("sim", *PUSHT, "--print_plan=true", env={"XDG_CACHE_HOME": str(tmp_path)})
    assert len(list(tmp_path.glob("lerobot_sim_ros/*/*"))) == 1


def test_merge_compare_and_replay_need_no_ros(without, tmp_path):
    flags = [*PUSHT, "--agent=random", "--eval.n_episodes=2", "--eval.max_episode_steps=4"]
    for index in range(2):
        run("eval", *flags, f"--shard={index}/2", f"--output_dir={tmp_path / str(index)}")
    assert "ROS 2 is missing" in without(ROS, "eval", *flags, code=2)
    whole = tmp_path / "whole"
    without(ROS, "merge", tmp_path / "0", tmp_path / "1", f"--output_dir={whole}")
    assert journaled(whole) == 2 and "No significant difference" in without(ROS, "compare", whole, whole)
    compared = without(ROS, "compare", whole, with_successes(whole, tmp_path / "better", [1000]))
    assert "A: 0/2" in compared and "B: 1/2" in compared and flips(compared) == ([], [1000])
    assert "identical: 2 episodes, 8 steps" in without(ROS, "replay", whole / "bag")
    dataset = ["--dataset.repo_id=test/push", f"--dataset.root={tmp_path / 'data'}"]
    without(ROS, "replay", whole / "bag", f"--video={tmp_path / 'videos'}", *dataset)
    assert len(list(tmp_path.glob("videos/*/*.mp4"))) == 2 and len(open_dataset(tmp_path / "data")) == 8
    assert "identical: 2 episodes" in without(ROS, "replay", dataset[1])
