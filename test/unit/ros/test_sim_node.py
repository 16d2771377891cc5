"""A sim node and a user's node talk over real DDS in this process, while the test moves the sim's clock."""

from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
import pytest
from controller_clients import trajectory
from harness import PUSHT, fresh_namespace, until
from probe import Probe
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Joy
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

from lerobot_sim_ros.cli.flags.commands import COMMANDS
from lerobot_sim_ros.cli.flags.parsing import parse
from lerobot_sim_ros.cli.resolving.run import resolve_sim
from lerobot_sim_ros.core.episode.records import EpisodeKey, Outcome, ResetRequest
from lerobot_sim_ros.core.errors import UsageError
from lerobot_sim_ros.ros.node import RosNode, Topic
from lerobot_sim_ros.ros.nodes import sim
from lerobot_sim_ros.ros.parameters import from_parameters, to_parameters
from lerobot_sim_ros.sim.opening import open_simulator

TICKS = ["--sim.command_hz=10", "--timeout_s=600"]


class Bench:
    """Runs a PushT sim, and a user's node that sends a command only when the test tells it to."""

    def __init__(self, stack, flags, topic, kind, in_run):
        self.now, self.ended, self.states_at, namespace = 1000.0, [], [], fresh_namespace()
        config = sim.Config(resolve_sim(parse(COMMANDS["sim"], [*PUSHT, *flags])), await_agent=True)
        config = from_parameters(sim.Config, to_parameters(replace(config, run_id="run" if in_run else "")).get)
        self.node = stack.enter_context(closing(RosNode("sim", namespace=namespace)))
        simulator = stack.enter_context(closing(open_simulator(config.run.benchmark.simulator)))
        self.sim = stack.enter_context(closing(sim.SimNode(self.node, config, simulator, clock=lambda: self.now)))
        self.machine, robot = self.sim._machine, self.sim._robot
        self.pacing, on_end = robot.pacing, robot.on_end
        robot.on_end = lambda episode: (self.ended.append(episode), on_end(episode))
        self.user = stack.enter_context(Probe(namespace, "user"))
        self.user.ros.subscribe(Topic("state", Float64MultiArray), lambda _: self.states_at.append(self.now))
        self.clock = self.user.collect("/clock", Clock)
        self.commands = self.user.ros.publisher(Topic(topic, kind))
        self.until(lambda: self.commands.get_subscription_count() and self.pacing.commanders())
        self.machine.reset(ResetRequest(EpisodeKey("PushT-v0", 0, 0, 1000), max_steps=20))

    def spin(self, rounds=1):
        for _ in range(rounds):
            self.sim.tick()
            self.node.spin_all(0.002)
            self.user.ros.spin_all(0.002)

    def until(self, condition, seconds_each=0.0):
        """Run both nodes until the condition is true, and move the sim's clock on after each look at it."""

        def look():
            self.spin(3)
            self.now += 0.0 if (result := condition()) else seconds_each
            return result

        return until(look)

    def answer(self, message, seconds_each=0.0):
        """Send a command, and return the action of the step that it causes."""
        step = self.machine.current.step
        self.commands.publish(message)
        self.until(lambda: self.machine.current.step > step, seconds_each)
        return self.machine.current.action.tolist()


@pytest.fixture
def start():
    with ExitStack() as stack:
        yield lambda *flags, topic="command", kind=Float64MultiArray, in_run=False: Bench(
            stack, flags, topic, kind, in_run
        )


def test_tick_0_is_repeated_for_a_silent_node_but_only_after_a_second(start):
    bench = start(*TICKS, in_run=True)
    bench.until(lambda: len(bench.states_at) >= 5, 0.25)
    # The sim's own record of the time is exact, while a message may reach the node some rounds after it was sent.
    assert bench.pacing._first.repeated_s >= 4 and bench.machine.current.step == 0 and not bench.ended


def test_a_node_that_answers_both_tick_0_and_its_repeat_gets_the_episode_again(start):
    bench = start(*TICKS, in_run=True)
    bench.until(lambda: len(bench.states_at) >= 2, 0.25)
    for _ in range(2):
        bench.commands.publish(Float64MultiArray(data=[100.0, 100.0]))
    (episode,) = bench.until(lambda: bench.ended)
    assert (episode.outcome, episode.steps) == (Outcome.ABORTED, 0) and "got it twice" in episode.error


def test_a_node_that_skips_a_tick_is_called_idle_after_two_seconds_and_then_times_out(start):
    bench = start(*TICKS, in_run=True)
    bench.until(lambda: bench.states_at, 0.25)
    assert bench.answer(Float64MultiArray(data=[100.0, 200.0]), 0.1) == [100, 200]
    bench.now += 1.9
    bench.spin(50)
    assert not bench.pacing.findings()
    assert "The node is idle" in bench.until(bench.pacing.findings, 0.25)[0] and not bench.ended
    bench.now += 600
    (episode,) = bench.until(lambda: bench.ended)
    assert episode.outcome is Outcome.FATAL and "No action for step 1 within 600 s" in episode.error
    assert "The node is idle" in episode.error


def test_a_joystick_follows_the_users_map_and_not_the_shipped_one(start, tmp_path):
    (tmp_path / "joy.yaml").write_text("agent.x: {set: {axes.2: 100}, offset: 256}\nagent.y: {latch: {buttons.1: 40}}")
    bench = start(f"--joy_map={tmp_path / 'joy.yaml'}", topic="joy", kind=Joy)
    assert bench.answer(Joy(axes=[1.0, 1.0, 0.5], buttons=[0, 1])) == [306, 40]
    assert bench.answer(Joy(axes=[1.0, 1.0, -1.0], buttons=[0, 0])) == [156, 40]


def test_a_joystick_map_must_name_axes_and_buttons(start, tmp_path):
    (tmp_path / "joy.yaml").write_text("agent.x: {move: {axis.0: 1}}")
    with pytest.raises(UsageError, match=r"'axis\.0', but a joystick has only axes\.N"):
        start(f"--joy_map={tmp_path / 'joy.yaml'}", topic="joy", kind=Joy)


def test_in_real_time_a_trajectory_of_several_points_is_sampled_at_each_step(start):
    bench = start("--sim.mode=realtime", topic="joint_trajectory", kind=JointTrajectory)
    bench.commands.publish(trajectory(["agent.y", "agent.x"], (0.1, [100.0, 50.0]), (0.4, [400.0, 80.0])))
    bench.until(lambda: bench.machine.last_chunk_at == bench.now)
    (episode,) = bench.until(lambda: bench.ended, 0.1)
    expected = [[50, 100], [60, 200], [70, 300], [80, 400], [80, 400]]
    np.testing.assert_allclose(episode.actions.reshape(-1, 2)[:5], expected, atol=1e-3)


@pytest.mark.parametrize(
    ("flags", "second_time_s", "cause"),
    [([], 0.2, "the trajectory has 2 points"), (["--sim.mode=realtime"], 0.1, "time_from_start must increase")],
)
def test_a_trajectory_of_several_points_needs_time_to_pass_between_them(flags, second_time_s, cause, start):
    bench = start(*flags, topic="joint_trajectory", kind=JointTrajectory)
    bench.commands.publish(trajectory(["agent.x"], (0.1, [50.0]), (second_time_s, [80.0])))
    (episode,) = bench.until(lambda: bench.ended)
    assert (episode.outcome, episode.steps) == (Outcome.ERROR, 0) and cause in episode.error
