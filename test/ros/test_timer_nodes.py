"""A robot's node on a timer gets the episodes of stepping the env directly, or the run stops and says why."""

import os
import re
import shlex
import signal
import sys
from pathlib import Path

import harness
import numpy as np
import pandas
import psutil
import pytest
from geometry_msgs.msg import TwistStamped
from harness import (
    ARM,
    PUSHT,
    ROOT,
    Process,
    command,
    episodes,
    files,
    journaled,
    lone_sim,
    read_json,
    run,
    start,
    until,
)
from probe import Probe
from robot_setup import PROFILE, STEPS, eval_flags, node_flag, node_words, profile_flag, stepped_directly
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Float64

import lerobot_sim_ros
from lerobot_sim_ros.ros.node import OBSERVATION

SECRET = "hf_NotForTheResults"


def actions(folder):
    return [episode.actions.tobytes() for episode in episodes(folder)]


def nodes_of(folder):
    """The processes whose command line names this folder."""
    return [p for p in psutil.process_iter(["cmdline"]) if any(str(folder) in word for word in p.info["cmdline"] or ())]


def test_two_workers_each_have_a_node_in_a_domain_of_their_own(tmp_path):
    assert "lerobot" not in (ROOT / "test/support/timer_node.py").read_text()
    out = tmp_path / "out"
    flags = [
        *eval_flags(out, 5, timed=True),
        profile_flag(tmp_path),
        node_flag(f"--token={SECRET}", "--sleep=0.05"),
        "--workers=2",
    ]
    output = run(*flags, "--bag=full")
    assert actions(out) == stepped_directly(range(1000, 1005))
    domains = re.search(r"ROS domains (\d+), (\d+)\.", output).groups()
    assert len({*domains, os.environ["ROS_DOMAIN_ID"]}) == 3
    assert (out / "agent_0.log").exists() and (out / "agent_1.log").exists()
    assert not any(
        SECRET.encode() in content or b"timer_node" in content
        for name, content in files(out).items()
        if name.suffix != ".log"
    )
    assert "may not repeat" not in output and "again" not in output
    assert "identical: 5 episodes" in run("replay", out, *ARM)
    assert "robot_profile" in run(
        *flags, profile_flag(tmp_path, joint_states="/other"), "--bag=full", "--resume", code=2
    )


@pytest.mark.parametrize(
    ("hz", "camera_hz", "options"),
    [(7, None, ["--sleep=0.5", "--ignore=1"]), (30, 12, ["--threads", "--decode_s=0.05", "--best_effort"])],
    ids=["slow", "fast"],
)
def test_a_rate_that_does_not_divide_the_fps(hz, camera_hz, options, tmp_path):
    profile = profile_flag(tmp_path, cameras={"front": {"topics": ["/camera/image_raw"], "hz": camera_hz}})
    run(*eval_flags(tmp_path), profile, node_flag(f"--hz={hz}", *options), f"--sim.command_hz={hz}")
    assert actions(tmp_path) == stepped_directly([1000, 1001], hz, camera_hz)
    assert [episode.stats.rendered_steps for episode in episodes(tmp_path)] == [{7: 3, 30: 5}[hz]] * 2


@pytest.mark.parametrize("sensor", ["image", "joints"])
def test_a_node_that_acts_in_a_sensors_callback_has_the_other_sensors_by_then(sensor, tmp_path):
    run(*eval_flags(tmp_path, timed=sensor == "image"), profile_flag(tmp_path), node_flag(f"--act_on={sensor}"))
    assert actions(tmp_path) == stepped_directly([1000, 1001])


def test_a_node_behind_a_slow_image_pipeline(tmp_path):
    relay, policy = shlex.join(node_words("--relay")), shlex.join(node_words("--camera=/camera/image_rect"))
    output = run(*eval_flags(tmp_path), profile_flag(tmp_path), f"--agent_command={relay} & {policy}")
    assert actions(tmp_path) == stepped_directly([1000, 1001]) and "episode(s)" not in output


@pytest.mark.parametrize(
    ("option", "complaint"),
    [
        ("--hand=/hnad/gripper_cmd", "is a client of /hnad/gripper_cmd, but the sim has /hand/gripper_cmd"),
        ("--hz=30", "faster than the benchmark's 20 fps"),
    ],
)
def test_a_node_that_would_move_but_not_as_it_was_meant_to_gets_no_score(option, complaint, tmp_path):
    hand = {"type": "gripper", "joints": ["finger"]}
    profile = profile_flag(tmp_path, controllers={**PROFILE["controllers"], "/hand": hand})
    assert complaint in run(*eval_flags(tmp_path), profile, node_flag(option), code=1) and journaled(tmp_path) == 0


def test_a_node_without_a_reset_is_started_anew_and_recorded(tmp_path):
    hand = {"type": "gripper", "joints": ["finger"]}
    profile = profile_flag(tmp_path, reset_service=None, controllers={**PROFILE["controllers"], "/hand": hand})
    flags = [flag.replace("--env.", "--robot.env.") for flag in ARM]
    flags += ["--dataset.repo_id=test/arm", f"--dataset.root={tmp_path / 'arm'}", "--dataset.num_episodes=2"]
    flags += [f"--eval.max_episode_steps={STEPS}", "--seed=5", node_flag(f"--token={SECRET}")]
    process = start("record", *flags, profile)
    process.until((tmp_path / "arm/UNFINISHED.txt").exists)
    assert SECRET not in process.until((tmp_path / "arm/UNFINISHED.txt").read_text)
    process.wait()
    stored = np.stack(pandas.read_parquet(tmp_path / "arm/data")["action"])
    assert stored.tobytes() == b"".join(stepped_directly([5, 6]))
    assert (tmp_path / "arm_logs/agent_0.log").exists()


def test_a_node_started_by_hand_whose_first_answer_is_late(tmp_path):
    """It infers on a thread, so that nothing shows whether it has ignored its first tick."""
    domain = str(int(os.environ["ROS_DOMAIN_ID"]) + 50)
    command(*node_words("--first_in_thread=1.5"), env={"ROS_DOMAIN_ID": domain})
    hand = {"type": "gripper", "joints": ["finger"]}
    profile = profile_flag(tmp_path, controllers={**PROFILE["controllers"], "/hand": hand})
    output = run(*eval_flags(tmp_path, 1), profile, "--agent=external", f"--ros_domain_id={domain}")
    assert actions(tmp_path) == stepped_directly([1000]) and "got it twice" in output
    assert "In 1 episode(s): It may not repeat: commands for /hand" in " ".join(
        read_json(tmp_path / "metrics.json")["caveats"]
    )


def test_a_sim_that_cannot_keep_up_with_real_time_takes_the_newest_commands(tmp_path):
    """ALOHA draws for longer than the node's period, so several commands come during each step."""
    arm = {"/arm": {"type": "joint_trajectory", "joints": ["joint_0", "joint_1"]}}
    controllers = {**arm, "/hand": {"type": "gripper", "joints": ["joint_6"]}}
    profile = profile_flag(tmp_path, joints=None, cameras={"top": "/camera/image_raw"}, controllers=controllers)
    node = node_flag("--joints=joint_0,joint_1,joint_6", "--hz=50", sim_time=False)
    flags = ["--env.type=aloha", "--eval.n_episodes=2", "--eval.max_episode_steps=20", "--sim.mode=realtime"]
    run("eval", *flags, profile, node, f"--output_dir={tmp_path}")
    for episode in episodes(tmp_path):
        waist, finger = episode.actions[::14], episode.actions[6::14]
        assert min(len(set(waist)), len(set(finger))) > 8
    assert "identical: 2 episodes" in run("replay", tmp_path)


def test_a_timer_on_the_wall_clock_stops_the_run(tmp_path):
    output = run(*eval_flags(tmp_path), profile_flag(tmp_path), node_flag(sim_time=False), code=1)
    assert "than there were ticks" in output and "use_sim_time:=true" in output and journaled(tmp_path) == 0


def test_its_death_is_an_error_with_its_last_lines(tmp_path):
    flags = [profile_flag(tmp_path, reset_service=None), node_flag("--die_at=11"), "--agent_restart=false"]
    output = run(*eval_flags(tmp_path), *flags, code=1)
    assert "exited with code 1" in output and "The model is out of memory" in output
    assert "1 finished episodes are kept" in output and journaled(tmp_path) == 1


def test_nothing_that_the_command_started_outlives_a_killed_run(tmp_path):
    stubborn = f"trap '' INT TERM; setsid tail -f {tmp_path}/never --retry & env > {tmp_path}/env; sleep 1000"
    process = start("eval", *PUSHT, f"--agent_command={stubborn}", f"--output_dir={tmp_path / 'out'}")
    process.until(lambda: any(p.name() == "tail" for p in nodes_of(tmp_path)) and (tmp_path / "env").exists())
    given = dict(line.partition("=")[::2] for line in until((tmp_path / "env").read_text).splitlines())
    process.signal(signal.SIGKILL)
    until(lambda: not nodes_of(tmp_path), timeout=10)
    assert given["FASTRTPS_DEFAULT_PROFILES_FILE"].endswith("fastdds_loopback.xml")
    assert given["ROS_DOMAIN_ID"] != os.environ["ROS_DOMAIN_ID"]
    assert not [name for name, value in given.items() if sys.prefix in value and name != "_"]


def test_the_python_api_does_not_pass_on_its_own_library_path(tmp_path):
    settings = {"env.type": "pusht", "output_dir": tmp_path, "agent_command": "echo path=$PYTHONPATH; exit 3"}
    output = Process(lerobot_sim_ros.evaluate, settings, env={"PYTHONPATH": "/my/ws"}).wait(1)
    assert "exited with code 3" in output and "path=/my/ws\n" in output


def test_a_command_that_leaves_for_another_domain_is_stopped(tmp_path):
    output = run("eval", *PUSHT, "--agent_command=ROS_DOMAIN_ID=0 sleep 100", f"--output_dir={tmp_path}", code=1)
    assert "runs sleep with ROS_DOMAIN_ID=0" in output


def test_a_timer_node_on_the_standard_topics_needs_no_profile(tmp_path):
    node = shlex.join(
        [sys.executable, str(Path(ROOT, "examples/timer_node.py")), "--ros-args", "-p", "use_sim_time:=true"]
    )
    flags = ["eval", *PUSHT, "--eval.n_episodes=2", "--eval.max_episode_steps=6", f"--agent_command={node}"]
    run(*flags, "--sim.command_hz=5", harness.UNTIMED, f"--output_dir={tmp_path / 'ticks'}")
    for episode in episodes(tmp_path / "ticks"):
        targets = episode.actions.reshape(3, 2, 2)
        assert (targets[:, 0] == targets[:, 1]).all() and (targets[0] != targets[1]).any()
    run(*flags, "--sim.mode=realtime", f"--output_dir={tmp_path / 'realtime'}")
    assert all(0 < episode.stats.held_steps < 6 for episode in episodes(tmp_path / "realtime"))


def test_a_wait_is_explained(tmp_path):
    node = node_flag("--camera=/camera/image", "--joints=waist,knee,finger", sim_time=False)
    process = start(*eval_flags(tmp_path), profile_flag(tmp_path), node)
    expected = [
        "/deployment subscribes to /camera/image, but the sim has /camera/image_raw.",
        "/deployment has knee in its parameter arm_joints, but the sim's joints are: waist, shoulder, finger.",
        "/deployment does not read /clock. Start it with use_sim_time:=true.",
        "deployment logs: Some joints are missing",
    ]
    process.until(lambda: all(line in process.output for line in expected), timeout=40)
    assert all(process.output.count(line) == 1 for line in expected)


def test_a_gripper_value_that_follows_a_ticks_twist_is_not_applied_with_it():
    flags = ["--env.type=metaworld", "--env.task=reach-v3", "--sim.command_hz=80"]
    with lone_sim(*flags) as namespace, Probe(namespace) as probe:
        (sim,) = harness.running[-1].nodes("sim")
        steps, clock = probe.collect(OBSERVATION), probe.collect("/clock", Clock)
        twists, gripper = probe.publisher("twist", TwistStamped), probe.publisher("gripper", Float64)
        probe.trigger("next_episode")
        probe.until(lambda: steps and clock)
        twists.publish(TwistStamped())
        probe.until(lambda: steps[-1].step == 1)
        probe.ros.linger(0.5)
        sim.suspend()  # Both messages are then waiting when the sim next looks.
        twists.publish(TwistStamped())
        gripper.publish(Float64(data=1.0))
        probe.ros.linger(0.2)
        sim.resume()
        probe.until(lambda: steps[-1].step == 2)
    assert steps[-1].action.tolist() == [0, 0, 0, 0]
