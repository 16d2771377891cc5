"""Gymnasium and stock lerobot, against a running sim node."""

import sys
import warnings
from contextlib import closing

import pytest
from dataset_checks import open_dataset
from gymnasium.utils.env_checker import check_env
from harness import ARM, PUSHT, Process, lerobot_eval, lone_sim

from lerobot_sim_ros.core.errors import UsageError
from lerobot_sim_ros.ros.gym_env import RosSimEnv


def test_the_gymnasium_env_passes_the_env_checker_and_is_the_only_client():
    with lone_sim(*PUSHT) as namespace, closing(RosSimEnv(namespace)) as env, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The checker warns that PushT's spaces are not normalised.
        check_env(env, skip_render_check=True)
        with closing(RosSimEnv(namespace)) as second, pytest.raises(UsageError, match="already controls"):
            second.reset()


def test_stock_lerobot_eval_through_the_plugin_equals_its_local_run(checkpoint, tmp_path):
    flags = [f"--policy.path={checkpoint('pusht')}", "--eval.n_episodes=2", "--eval.max_episode_steps=20"]
    local, local_actions = lerobot_eval(tmp_path / "local", *PUSHT, *flags)
    with lone_sim(*PUSHT) as namespace:
        plugin = [
            "--env.type=ros",
            "--env.discover_packages_path=lerobot_sim_ros.plugin",
            f"--env.namespace={namespace}",
        ]
        remote, actions = lerobot_eval(tmp_path / "ros", *plugin, *flags)
    assert [a.tobytes() for a in actions] == [a.tobytes() for a in local_actions]
    assert remote["per_task"][0]["metrics"]["per_episode"] == local["per_task"][0]["metrics"]["per_episode"]


def _lerobot_record(*arguments):
    from lerobot.scripts import lerobot_record

    sys.argv = ["lerobot-record", *arguments]
    lerobot_record.main()


def test_stock_lerobot_record_through_the_plugin_has_the_sims_robot_type(tmp_path):
    with lone_sim(*ARM, "--eval.max_episode_steps=6") as namespace:
        flags = [
            "--robot.type=sim",
            "--robot.env.type=ros",
            "--robot.env.discover_packages_path=lerobot_sim_ros.plugin",
        ]
        flags += [f"--robot.env.namespace={namespace}", "--teleop.discover_packages_path=perf.steady_teleop"]
        flags += ["--teleop.type=steady", "--teleop.action={yaw.pos: 0.5, shoulder.pos: 1, elbow.pos: -1}"]
        flags += ["--dataset.repo_id=test/stock", f"--dataset.root={tmp_path / 'dataset'}", "--dataset.fps=20"]
        flags += ["--dataset.single_task=Reach", "--dataset.num_episodes=1", "--dataset.push_to_hub=false"]
        Process(_lerobot_record, *flags, "--play_sounds=false").wait()
    dataset = open_dataset(tmp_path / "dataset")
    assert (dataset.meta.robot_type, len(dataset)) == ("reach_arm", 6)
    assert dataset[5]["observation.state"][0] > 0.3
