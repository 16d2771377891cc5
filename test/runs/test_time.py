"""Latency in lockstep, and real time. test_machine.py has their rules step by step."""

import sys

import numpy as np
from harness import ARM, PUSHT, command, episodes, essence, lone_sim, read_json, run
from probe import Probe
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from lerobot_sim_ros.ros.node import OBSERVATION


def test_latency_0_is_plain_lockstep_and_a_latency_run_repeats_under_load(pusht_run, tmp_path):
    flags, plain = pusht_run
    flags = ["eval", *flags, "--eval.n_episodes=2"]
    output = run(*flags, "--sim.latency_ms=0,150", f"--output_dir={tmp_path / 'both'}")
    load = [command(sys.executable, "-c", "while True: pass") for _ in range(2)]
    run(*flags, "--sim.latency_ms=150", "--workers=1", f"--output_dir={tmp_path / 'loaded'}")
    for process in load:
        process.stop()
    assert essence(tmp_path / "both") == essence(plain)[:2] + essence(tmp_path / "loaded")
    assert [episode.stats.held_steps for episode in episodes(tmp_path / "both")] == [0, 0, 8, 8]
    curve = read_json(tmp_path / "both/metrics.json")["latency"]
    assert [(point["effective_ms"], point["n_episodes"]) for point in curve] == [(0, 2), (200, 2)]
    assert "at 150 ms" in output and read_json(tmp_path / "both/eval_info.json")["overall"]["n_episodes"] == 2
    assert "identical: 4 episodes" in run("replay", tmp_path / "both")


def test_real_time_holds_for_a_slow_policy_and_its_bag_replays(checkpoint, pusht_run, tmp_path):
    flags = [*PUSHT, f"--policy.path={checkpoint('pusht')}", "--eval.n_episodes=1"]
    output = run("eval", *flags, "--sim.mode=realtime", "--sim.speed=10", f"--output_dir={tmp_path}")
    metrics, (episode,) = read_json(tmp_path / "metrics.json"), episodes(tmp_path)
    assert not metrics["comparable_with_lockstep"] and "Not comparable" in output
    assert 0 < metrics["realtime"]["held_share"] < 1 and 0 < metrics["realtime"]["real_time_factor"] <= 10.1
    assert len(np.unique(episode.actions)) > 4
    assert "identical" in run("replay", tmp_path)
    assert "mode" in run("compare", tmp_path, pusht_run[1], code=2)


def test_in_real_time_a_trajectory_is_followed_by_its_times():
    with lone_sim(*ARM, "--sim.mode=realtime", "--sim.speed=0.25") as namespace, Probe(namespace) as probe:
        steps, trajectories = probe.collect(OBSERVATION), probe.publisher("joint_trajectory", JointTrajectory)
        probe.trigger("next_episode")
        probe.until(lambda: steps and steps[-1].step > 1)  # Time passes without any command.
        points = [JointTrajectoryPoint(positions=[-0.2]), JointTrajectoryPoint(positions=[-1.0])]
        points[0].time_from_start.nanosec, points[1].time_from_start.nanosec = 100_000_000, 200_000_000
        trajectories.publish(JointTrajectory(joint_names=["yaw"], points=points))
        probe.until(lambda: steps[-1].action[0] == -1)
        yaws = {step.step: round(step.action[0], 5) for step in steps if step.step and step.action[0]}
        assert list(yaws.values()) == [-0.1, -0.2, -0.6, -1.0]
