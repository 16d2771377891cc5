"""Recorded datasets hold exactly what happened."""

import shutil
import signal
import sys
from contextlib import closing

import numpy as np
from dataset_checks import assert_same_dataset, columns, keys, open_dataset, picture
from harness import PUSHT, ROOT, command, fresh_namespace, lone_sim, run, start
from recordings import slow_recorder

from lerobot_sim_ros.ros.gym_env import RosSimEnv
from lerobot_sim_ros.storage.datasets.layout import Index

ARM = ["--robot.env.type=reach_arm", "--robot.env.discover_packages_path=reach_arm", "--dataset.repo_id=test/arm"]


def test_the_dataset_equals_a_direct_run(pusht_recording):
    from lerobot.envs import make_env_config, make_task_env

    _, root = pusht_recording
    dataset = open_dataset(root)
    table, env = columns(dataset), make_task_env(make_env_config("pusht"))
    assert (dataset.meta.robot_type, dataset.fps, dataset.num_episodes, len(dataset)) == ("sim_robot", 10, 4, 160)
    assert dataset.meta.camera_keys == ["observation.image"]
    assert dataset.features["action"]["names"] == ["agent.x", "agent.y"]
    assert dataset[0]["task"] == "Push the T-shaped block onto the T-shaped target."
    assert [key.seed for key in keys(root)] == [1_000_000 + k for k in range(4)]
    for number, key in enumerate(keys(root)):
        rows, frames = np.flatnonzero(table["episode_index"] == number), []
        observation, _ = env.reset(seed=[key.seed])
        for row in rows:
            assert observation["observation.state"][0].tolist() == table["observation.state"][row].tolist()
            frames.append(observation["observation.image"][0])
            observation, reward, _, _, info = env.step(table["action"][row][None])
            assert (reward[0], info["is_success"][0]) == (table["next.reward"][row], table["next.success"][row])
        assert table["next.done"][rows].tolist() == [False] * 39 + [True]
        for step, row in enumerate(rows):
            errors = np.square(picture(dataset, int(row), "observation.image") - np.array(frames)).mean(axis=(1, 2, 3))
            assert errors.argmin() == step
    assert [entry.agent for entry in Index.read(root).episodes] == [{"kind": "random"}] * 4
    assert "identical: 4 episodes" in run("replay", f"--dataset.root={root}")


def test_several_tasks_of_an_expert_without_its_privileged_state(tmp_path):
    flags = ["--robot.env.type=metaworld", "--robot.env.task=reach-v3,push-v3", "--agent=expert"]
    flags += ["--dataset.repo_id=test/two", f"--dataset.root={tmp_path}", "--dataset.num_episodes=3"]
    run("record", *flags, "--eval.max_episode_steps=3", "--workers=1")
    dataset = open_dataset(tmp_path)
    assert (dataset.meta.robot_type, dataset.fps, dataset.meta.total_tasks) == ("sawyer", 80, 2)
    assert [(key.suite, key.episode_index) for key in keys(tmp_path)] == [
        ("reach-v3", 0),
        ("push-v3", 0),
        ("reach-v3", 1),
    ]
    assert not any("privileged" in name for name in dataset.features)


def test_a_slow_recorder_gets_every_frame_because_the_sim_waits(tmp_path):
    from probe import Probe

    from lerobot_sim_ros.ros.node import OBSERVATION, PROGRESS
    from lerobot_sim_ros.sim.episode.recorders import WINDOW

    flags = ["--robot.env.type=pusht", "--agent=random", "--dataset.repo_id=test/slow", f"--dataset.root={tmp_path}"]
    flags += ["--dataset.num_episodes=1", "--eval.max_episode_steps=150", "--namespace=/slow"]
    with Probe("/slow") as probe:
        steps, reports, leads = probe.collect(OBSERVATION), probe.collect(PROGRESS), []
        process = start("record", *flags, before=slow_recorder)
        while process.alive:
            probe.ros.spin(0.02)
            if steps and reports:
                leads.append(steps[-1].step - reports[-1].step)
    process.wait()
    # No queue grows. The margin is for the probe, which receives the two topics a little apart.
    assert WINDOW // 2 <= max(leads) <= 2 * WINDOW
    assert len(open_dataset(tmp_path)) == 150 and "identical" in run("replay", f"--dataset.root={tmp_path}")


def test_only_successes_goes_on_until_it_has_enough_with_any_number_of_workers(tmp_path):
    flags = ["record", *ARM, "--agent=expert", "--eval.max_episode_steps=5", "--dataset.only_successes=true"]
    for workers in (1, 2):
        run(*flags, "--dataset.num_episodes=3", f"--workers={workers}", f"--dataset.root={tmp_path / str(workers)}")
    index = Index.read(tmp_path / "1")
    assert [entry.success for entry in index.episodes] == [True] * 3 and index.skipped
    assert_same_dataset(tmp_path / "2", tmp_path / "1")
    hopeless = ["--eval.max_episode_steps=1", "--dataset.max_failures=3", f"--dataset.root={tmp_path / 'none'}"]
    assert "3 episodes of Reach-v0/0 in a row" in run(*flags, *hopeless, code=1)


def test_a_node_on_standard_messages_drives_a_recording(tmp_path):
    namespace = fresh_namespace()
    command(sys.executable, ROOT / "examples/standard_node.py", "--ros-args", "-r", f"__ns:={namespace}")
    flags = ["--robot.env.type=pusht", "--agent=external", f"--namespace={namespace}", "--eval.max_episode_steps=20"]
    run("record", *flags, "--dataset.repo_id=test/node", f"--dataset.root={tmp_path}", "--dataset.num_episodes=2")
    table = columns(open_dataset(tmp_path))
    states = table["observation.state"]
    assert len(states) == 40  # Each action must also answer the frame in its own row.
    np.testing.assert_allclose(table["action"], states + np.clip(256 - states, -30, 30), rtol=1e-6)


def test_a_dataset_is_never_overwritten_or_mixed(pusht_recording, tmp_path):
    flags, undisturbed = pusht_recording
    root = shutil.copytree(undisturbed, tmp_path / "dataset")
    assert "already holds a dataset" in run("record", *flags, f"--dataset.root={root}", code=2)
    output = run("record", *ARM, "--agent=random", f"--dataset.root={root}", "--resume=true", code=2)
    assert 'robot_type: the dataset has "sim_robot", but this command has "reach_arm"' in output
    assert "fps: the dataset has 10, but this command has 20" in output
    assert "did not record" in run("record", *flags, f"--dataset.root={tmp_path}", "--resume=true", code=2)
    assert_same_dataset(root, undisturbed)


def test_a_recorder_alone_starts_at_the_next_episode_and_owns_its_folder(tmp_path):
    with lone_sim(*PUSHT, "--eval.max_episode_steps=20") as namespace, closing(RosSimEnv(namespace)) as env:
        flags = ["record", f"--attach={namespace}", "--dataset.repo_id=test/alone", f"--dataset.root={tmp_path}"]
        env.reset(seed=1)
        env.step(np.float32([200, 200]))
        recorder = start(*flags)
        recorder.until(lambda: "Recording" in recorder.output)
        assert "Another run is writing" in run(*flags, "--resume=true", code=2)
        for seed in (None, 2, 2):
            if seed:
                env.reset(seed=seed, options={"episode_index": 0})
            while not env.step(np.float32([200, 200]))[3]:
                pass
        recorder.until(lambda: recorder.output.count(": saved") == 2)
        recorder.signal(signal.SIGINT)
        assert "arrived incomplete" in recorder.wait()
    assert [key.seed for key in keys(tmp_path)] == [2, 2] and len(open_dataset(tmp_path)) == 40
