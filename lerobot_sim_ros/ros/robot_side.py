"""Makes a sim look like a robot to other ROS nodes, and supervises the user's node."""

import math
import time
from pathlib import Path

from rclpy.impl.implementation_singleton import rclpy_implementation

from ..core.episode.description import Description
from ..core.episode.records import Episode, Observation
from ..core.errors import UsageError
from ..core.run.spec import RunSpec
from ..core.system.files import shipped
from ..robot.model import Robot
from ..robot.profile import RobotProfile
from ..sim.episode.machine import EpisodeMachine
from ..sim.simulator import LerobotSimulator
from . import graph
from .node import OBSERVATION, RosNode, inside
from .pacing.base import Pacing, SimParts
from .pacing.realtime import RealtimePacing
from .pacing.steps import StepPacing
from .pacing.ticks import TickPacing
from .sensors.clock import SimClock
from .sensors.frames import Frames
from .sensors.topics import StandardTopics
from .user_node.command import AgentCommand
from .user_node.diagnosis import Diagnosis
from .user_node.mismatches import Mismatches
from .user_node.monitor import NodeMonitor
from .user_node.safety import require_no_real_robot
from .user_node.supervisor import Supervisor


class RobotSide:
    """Gives a sim the ROS interface of a robot: sensor topics, commands, `/clock` and the 3D scene.

    It also supervises the user's node. The sim node must report each step and each episode's end to this object, call
    `tick` in its main loop, and call `poll_graph` a few times a second.
    """

    def __init__(
        self,
        node: RosNode,
        run: RunSpec,
        simulator: LerobotSimulator,
        description: Description,
        machine: EpisodeMachine,
        agent_log: str,
    ) -> None:
        """Create the robot's topics and controllers.

        Raise a UsageError before anything is published if the robot profile is wrong, or a real robot may be in the
        same ROS domain.
        """
        self._node, self._run, self._machine = node, run, machine
        profile = None if run.robot.profile is None else RobotProfile.parse(run.robot.profile)
        self._robot = Robot(description, profile, simulator.adapter.hand(description.fps))
        needs_clock = run.has_ticks or profile is not None
        has_clock = needs_clock or run.benchmark.realtime or not description.run_id
        if has_clock:
            node.linger(node.started_at + graph.DISCOVERY_S - time.monotonic())
        self._require_safety(may_have_started_node=False)
        self._clock = SimClock(node, required=needs_clock) if has_clock else None
        self._scene = None
        if simulator.is_local_mujoco:
            from .sensors.scene import SceneTopics

            self._scene = SceneTopics(node, simulator)
        self.frames = Frames(node.namespace if profile is not None or self._scene else "")
        command = AgentCommand(run.robot.agent_command, Path(agent_log)) if run.robot.agent_command else None
        try:
            self._topics = StandardTopics(node, self._robot, simulator.calibrate, self.frames, self._scene)
            self.pacing = self._choose_pacing(command, in_run=bool(description.run_id))
        except rclpy_implementation.RCLError as error:
            if profile is None:
                raise
            raise UsageError(
                f"The robot profile gives one topic two types, or reuses a topic of the sim: {error}"
            ) from error
        self._supervisor = Supervisor(node, command, run.robot.agent_restart, self.pacing) if command else None
        self._monitor = None
        if description.run_id and not machine.has_policy_node:
            self._monitor = NodeMonitor(node, machine, self._robot, self._topics, self.pacing, self._supervisor)
        sensors = [*self._topics.names, inside(node.namespace, OBSERVATION.name)]
        self._mismatches = Mismatches(node, sensors, self.pacing.command_topics, self.pacing.actions)
        self._diagnosis: Diagnosis | None = None

    @property
    def now_ns(self) -> int | None:
        """Return the time on `/clock`, or None if this sim has no clock."""
        return self._clock.now_ns if self._clock else None

    @property
    def starting_for_s(self) -> float | None:
        """Return how long `--agent_command` has been running without creating a ROS node.

        Return None once it has created one, or if there is no such command.
        """
        return self._supervisor.starting_for_s if self._supervisor else None

    def on_step(self, observation: Observation) -> None:
        """Publish a new step on the robot's topics. At step 0, also start the user's node if it is not running."""
        if observation.step == 0 and self._supervisor and self._supervisor.start():
            self._machine.on_agent_starting()
        self._robot.observe(observation)
        self._topics.announce(observation)
        self.pacing.on_step(observation)
        is_checked = self._robot.has_profile and self._robot.description.run_id
        if is_checked and (observation.step == 1 or observation.time_step.done):
            self._check_connections()
        if self._monitor and self._machine.current:
            self._monitor.on_step(observation)

    def may_end(self) -> bool:
        """Return whether an episode that has taken its last step can be scored now.

        The result is false while the sim is still checking that the user's node has not crashed.
        """
        if self._supervisor:
            self._supervisor.require_living_threads(self._run.allowed)
        return self._monitor is None or self._monitor.may_end()

    def on_end(self, episode: Episode) -> None:
        """Clear the commands of an episode that has ended, and stop the user's node if it is to be restarted."""
        self.pacing.on_end(episode)
        if self._supervisor:
            self._supervisor.on_end()

    def tick(self) -> float:
        """Advance `/clock` in real time, and continue any task that is waiting for the user's node.

        Return how many seconds the caller may wait before calling this again.
        """
        benchmark, idle_s = self._run.benchmark, math.inf
        if self._clock and benchmark.realtime:
            idle_s = self._clock.flow(benchmark.speed, 1 / self._robot.description.fps)
        return min(idle_s, self.pacing.tick())

    def poll_graph(self) -> None:
        """Check the ROS graph and the user's node for changes. Raise a RunError if the run cannot continue."""
        self._require_safety(may_have_started_node=self._supervisor is not None)
        if self._clock:
            self._clock.check_for_other_publishers()
        if self._supervisor:
            self._supervisor.poll_graph()
            self._supervisor.require_living_threads(self._run.allowed)
            if (self._supervisor.starting_for_s or math.inf) < self._run.resources.sim_timeout_s:
                self._machine.extend_action_timeout(0.0)
        if self._scene and (now := self._machine.current):
            self._scene.republish_for_new_subscribers(now)
        self.pacing.poll_graph()
        if self._monitor and not ((now := self._machine.current) and now.time_step.done):
            self._monitor.poll_graph()

    def findings(self, with_log: bool) -> list[str]:
        """Return sentences that may explain why the user's node has sent no command.

        `with_log` adds the node's own logged warnings. Leave it off for text that will be stored.
        """
        if self._machine.has_policy_node:
            return []
        if self._supervisor and self.starting_for_s is not None:
            return [f"The agent command has started no node yet. Its output is in {self._supervisor.log}."]
        if self._diagnosis is None:
            self._diagnosis = Diagnosis(self._node, self._topics, self.pacing, self._mismatches, self._robot.joints)
        found = self._diagnosis.findings() + (self._diagnosis.last_warnings() if with_log else [])
        if found and self._supervisor:
            found.append(f"The node's output is in {self._supervisor.log}.")
        return found

    def close(self) -> None:
        """Stop the user's node if the sim started it, and release `/clock`."""
        if self._supervisor:
            self._supervisor.close()
        if self._clock:
            self._clock.close()

    def _check_connections(self) -> None:
        """Report topics and actions on which the user's node and the sim fail to connect.

        A timeout would not reveal every such case. For example, a node can move the arm normally while its gripper
        commands reach nobody.
        """
        for line in self._mismatches.of_topics():
            self._machine.add_caveat(line)
        if lost := self._mismatches.of_actions():
            self._machine.stop_without_retry(
                f"{' '.join(lost)} Its goals would reach no controller: correct the robot profile."
            )

    def _require_safety(self, may_have_started_node: bool) -> None:
        if self._robot.has_profile:
            require_no_real_robot(self._node, self._robot.profile, self._run.allowed, may_have_started_node)

    def _choose_pacing(self, command: AgentCommand | None, in_run: bool) -> Pacing:
        benchmark = self._run.benchmark
        joy_map = Path(benchmark.joy_map) if benchmark.joy_map else shipped("config/joy.yaml")
        is_at_rest = command.is_at_rest if command else None
        node, robot, speed = self._node, self._robot, benchmark.speed
        parts = SimParts(node, self._machine, robot, self._topics, self._clock, is_at_rest, joy_map, in_run, speed)
        if self._run.has_ticks:
            return TickPacing(parts, self._run.robot.command_hz)
        return RealtimePacing(parts) if self._robot.has_profile else StepPacing(parts)
