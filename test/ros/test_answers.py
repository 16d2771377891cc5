"""A node on standard messages gets the episodes of a well-behaved one, or the run stops and says why."""

import itertools
import signal
import time

import numpy as np
import pytest
from example_nodes import example
from geometry_msgs.msg import TwistStamped
from harness import PUSHT, UNTIMED, episodes, fresh_namespace, journaled, read_json, run, start
from probe import Probe
from rosbags.highlevel import AnyReader
from std_msgs.msg import Float64, Float64MultiArray, String

from lerobot_sim_ros.ros.node import OBSERVATION, Topic, latched

SHORT = ["eval", *PUSHT, "--eval.n_episodes=3", "--eval.max_episode_steps=6"]


def drive(build, *flags, code):
    """Run a command whose agent is the node that `build` sets up."""
    namespace = fresh_namespace()
    with Probe(namespace, "controller") as probe:
        build(probe.ros)
        process = start(flags[0], UNTIMED, *flags[1:], "--agent=external", f"--namespace={namespace}")
        probe.until(lambda: not process.alive, timeout=200)
    return process.wait(code)


def node(answers, pause_s=lambda number: 0.0):
    """`answers` gives the commands for the node's n-th observation, and `pause_s` the time that each takes."""

    def build(session):
        commands, numbers = session.publisher(Topic("command", Float64MultiArray)), itertools.count()

        def answer(state):
            number = next(numbers)
            for values in answers(number, list(state.data)):
                time.sleep(pause_s(number))
                commands.publish(Float64MultiArray(data=values))

        session.subscribe(Topic("state", Float64MultiArray), answer)

    return build


def on_a_timer(session):
    commands, latest = session.publisher(Topic("command", Float64MultiArray)), []
    session.subscribe(Topic("state", Float64MultiArray), latest.append)
    session.rclpy_node.create_timer(0.02, lambda: latest and commands.publish(latest[-1]))


@pytest.mark.parametrize(
    "build",
    [
        node(lambda number, state: [state, state]),
        # Each later command comes well after the next step is out, so only the count at the end shows it.
        node(lambda number, state: [state] * (2 if number == 2 else 1), pause_s=lambda number: 0.25),
        on_a_timer,
    ],
    ids=["twice", "twice_once_and_slow", "timer"],
)
def test_a_command_too_many_stops_the_run_before_its_episode_is_scored(build, tmp_path):
    output = drive(build, *SHORT, f"--output_dir={tmp_path}", code=1)
    assert "/controller sent more commands on command than there were steps" in output
    assert "--sim.mode=realtime" in output and journaled(tmp_path) == 0


def test_nor_is_such_an_episode_recorded(tmp_path):
    flags = ["record", "--robot.env.type=pusht", "--dataset.repo_id=test/twice", f"--dataset.root={tmp_path}"]
    output = drive(on_a_timer, *flags, "--eval.max_episode_steps=6", code=1)
    assert "more commands" in output and not list(tmp_path.glob(".recording/parts/*"))


def test_a_late_answer_stops_the_run_in_good_order_and_the_resumed_one_lists_it(tmp_path):
    flags = [*SHORT, "--timeout_s=2", f"--output_dir={tmp_path}"]
    late_once = node(lambda number, state: [state], pause_s=lambda number: 3.0 if number == 8 else 0.0)
    output = drive(late_once, *flags, code=1)
    assert "No action for step 2 within 2 s" in output and "a late one" in output and "again" not in output
    with AnyReader([tmp_path / "bag"]) as bag:  # This reader needs the bag's index and its metadata.yaml.
        assert bag.topics["/sim/episode"].msgcount == journaled(tmp_path) == 1
    assert "1 episode(s) ran again" in drive(node(lambda number, state: [state]), *flags, "--resume=true", code=0)
    (rerun,) = read_json(tmp_path / "metrics.json")["reruns"]
    assert rerun["key"]["episode_index"] == 1 and "No action for step 2" in rerun["reason"]
    assert "No action for step 2" in (tmp_path / "report.html").read_text()


def test_a_malformed_action_gets_no_second_try(tmp_path):
    nan_at_first = node(lambda number, state: [[np.nan, 0.0] if number == 1 else state])
    output = drive(nan_at_first, *SHORT, f"--output_dir={tmp_path}", code=1)
    assert "holds NaN" in output and "again" not in output and journaled(tmp_path) == 0


def test_the_gripper_starts_each_episode_at_0_and_counts_from_the_next_twist(tmp_path):
    def grasp(session):
        twists, gripper = session.publisher(Topic("twist", TwistStamped)), session.publisher(Topic("gripper", Float64))
        steps = itertools.cycle(range(5))

        def answer(_):
            step = next(steps)
            if step == 1:
                gripper.publish(Float64(data=1.0))
            twists.publish(TwistStamped())
            if step >= 2:  # This gripper value may overtake the twist that was sent before it.
                gripper.publish(Float64(data=-step / 8))

        session.subscribe(Topic("state", Float64MultiArray), answer)

    flags = ["eval", "--env.type=metaworld", "--env.task=reach-v3", "--eval.n_episodes=4", "--eval.max_episode_steps=5"]
    drive(grasp, *flags, f"--output_dir={tmp_path}", code=0)
    assert [episode.actions[3::4].tolist() for episode in episodes(tmp_path)] == [[0, 1, 1, -0.25, -0.375]] * 4


def test_actions_that_blow_up_the_physics_are_a_failure_that_replays(tmp_path):
    random = np.random.default_rng(0)
    wild = node(lambda number, state: [(30 * random.normal(size=14)).tolist()])
    flags = ["eval", "--env.type=aloha", "--eval.n_episodes=1", "--eval.max_episode_steps=60"]
    output = drive(wild, *flags, "--allow=units,untested_timing", f"--output_dir={tmp_path}", code=0)
    (episode,) = episodes(tmp_path)
    assert (episode.outcome, episode.success) == ("unstable", False) and episode.steps < 60 and "again" not in output
    assert "BADQACC" in read_json(tmp_path / "metrics.json")["unstable"][0]["reason"]
    assert "identical" in run("replay", tmp_path)


def test_a_node_that_starts_late_dies_and_is_started_again(tmp_path):
    namespace = fresh_namespace()
    process = start(
        *SHORT,
        "--eval.max_episode_steps=300",
        "--agent=external",
        UNTIMED,
        f"--namespace={namespace}",
        "--timeout_s=14",
        f"--output_dir={tmp_path}",
    )
    with Probe(namespace) as probe:
        # The probe may match after step 0 was sent, so it waits for a latched topic.
        steps, starts = probe.collect(OBSERVATION), probe.collect("episode_start", String, latched())
        probe.until(lambda: starts)
        probe.ros.linger(3)
        first = example("standard_node.py", namespace)
        probe.until(lambda: steps and steps[-1].key.episode_index > 0)
        first.signal(signal.SIGKILL)
    example("standard_node.py", namespace)
    process.wait()
    metrics = read_json(tmp_path / "metrics.json")
    assert len(metrics["reruns"]) == 1 and journaled(tmp_path) == 3
    assert len(episodes(tmp_path)[0].inference_ms) == 299 and episodes(tmp_path)[0].stats.reset_s > 3
