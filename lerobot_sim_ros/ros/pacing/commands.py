"""Takes standard ROS command messages, such as twists and joint trajectories, and submits them as actions."""

import math
import time
from collections.abc import Iterable
from pathlib import Path

from geometry_msgs.msg import TwistStamped
from sensor_msgs.msg import Joy
from trajectory_msgs.msg import JointTrajectory

from ...core.episode.messages import Message, nanoseconds
from ...core.episode.records import Chunk, Observation, Outcome
from ...core.errors import RunError
from ...robot.command_count import CommandCount
from ...robot.model import Robot
from ...sim.episode.machine import EpisodeMachine
from .. import graph
from ..controllers.standard_actions import Conversion, StandardActions
from ..node import MessageInfo, RosNode, Topic


class StandardCommands:
    """Subscribes to the command topics that fit the benchmark, and passes each command to the running episode."""

    def __init__(self, node: RosNode, machine: EpisodeMachine, robot: Robot, joy_map: Path, in_run: bool) -> None:
        self._node, self._machine, self._in_run = node, machine, in_run
        self._lockstep = robot.description.mode == "lockstep"
        self._strict = in_run and self._lockstep  # A command that answers no step stops the run.
        self._episode_id, self._source, self._sequence = "", "", 0
        self._sender_names = ""
        self._stamped: bool | None = None
        self._commanders: set[bytes] = set()  # The DDS participants that could command when this episode began.
        self._count = CommandCount()
        self._actions = StandardActions(node, robot, joy_map, one_step=self._lockstep)
        # Maps each topic's relative name to its fully qualified name.
        self.topics = {name: self._listen(name, *entry) for name, entry in self._actions.topics.items()}

    @property
    def counts_steps(self) -> bool:
        """Return whether the sim is in lockstep and the agent's commands have no stamp.

        Such an agent answers every observation that it gets. So the sim must publish only the steps that need a
        command.
        """
        return self._lockstep and self._stamped is False

    def step_counters(self) -> set[bytes]:
        """Return the DDS participant ids of the nodes that must not receive the same observation twice.

        These nodes may send unstamped commands in lockstep, so their second answer would count for the next step.
        """
        if self._stamped or not self._lockstep:
            return set()
        return graph.participants(self._publishers(self.topics))

    def must_keep_count(self) -> bool:
        """Return whether commands are matched to steps by counting them, because they have no stamp."""
        if not self._strict or self._stamped:
            return False
        present = graph.participants(self._publishers(self.topics.keys() - {"joy"}))
        # A node that has died sends no late command.
        return bool(present & self._commanders if self._commanders else present)

    def on_action_chunk(self) -> None:
        """Forget whether the agent stamps its standard commands, because it has sent an `ActionChunk` instead."""
        self._stamped = None

    def expect_answer(self, observation: Observation) -> None:
        """Start counting the commands for a step. Call this just before the step is first published."""
        self._count.expects_silence |= observation.time_step.done
        if observation.action_due:
            self._count.open_turn(time.time_ns())
        if observation.step == 0 and self._in_run:
            self._actions.forget_gripper()
            self._commanders = graph.participants(self._publishers(self.topics))

    def _publishers(self, topics: Iterable[str]) -> list[graph.Endpoint]:
        return graph.publishers(self._node, [self.topics[topic] for topic in topics])

    def _listen(self, topic: str, kind: type, convert: Conversion) -> str:
        def on_command(message: Message, info: MessageInfo) -> None:
            now = self._machine.current
            # A joystick stamps its messages with the wall clock, so its stamp names no step.
            stamp_ns = nanoseconds(message.header.stamp) if kind in (TwistStamped, JointTrajectory) else 0
            is_counted = self._strict and not stamp_ns and kind is not Joy
            if is_counted and self._is_surplus(topic, info["received_timestamp"]):
                self._on_surplus(now, topic)
                return
            if now is None:
                self._machine.count_dropped_action()
                return
            if problem := self._second_publisher_error(now, topic, info["publication_sequence_number"]):
                # The episode may be retried, because a node that was restarted looks the same as a second node.
                self._machine.stop(Outcome.ERROR, problem)
                return
            if self._lockstep and stamp_ns not in (0, now.stamp_ns):
                self._machine.count_dropped_action()
                return
            self._actions.gripper.advance(info["source_timestamp"] if self._strict else math.inf)
            try:
                actions = convert(message)
            except RunError as error:
                self._machine.stop_without_retry(str(error))
                return
            self._stamped, self._count.expects_silence = bool(stamp_ns), False
            agent_id = f"{self.topics[topic]} (from {self._senders(now)})"
            flat, width = actions.ravel(), actions.shape[1]
            self._machine.submit(Chunk(agent_id, now.episode_id, now.step, flat, width, next_needs_images=False))

        # No node should send standard commands beside the policy node, so one subscription is enough. Each further
        # subscription would slow down every executor wait of a batch.
        if self._machine.has_policy_node:
            return str(self._node.subscribe(Topic(topic, kind), on_command).topic_name)
        return self._node.subscribe_to_any_reliability(topic, kind, on_command)

    def _is_surplus(self, topic: str, received_ns: int) -> bool:
        count = self._count
        return count.has_late_command or not self._machine.awaits_action or count.is_surplus(topic, received_ns)

    def _on_surplus(self, now: Observation | None, topic: str) -> None:
        between_episodes = now is None or now.step == 0
        if between_episodes and not self._count.expects_silence:
            # The command came before the first episode, or it answers an episode that was cut short.
            self._machine.count_dropped_action()
        elif now is None:
            self._count.on_command_between_episodes()
        else:
            self._count.has_late_command = False
            advice = ""
            if between_episodes:
                advice = " The previous episode had already finished, and may be wrong: start a new run."
            graph.await_names(lambda: self._publishers(self.topics))
            self._machine.stop_without_retry(
                f"{self._senders(None)} sent more commands on {topic} than there were steps, so they were applied to "
                "the wrong steps. In lockstep, one node must send one command for each observation. For a node on a "
                f"timer, set --sim.command_hz and use_sim_time. For any other node, use --sim.mode=realtime.{advice}"
            )

    def _senders(self, now: Observation | None) -> str:
        """Return the names of the nodes that publish commands, as text for a message.

        The names are looked up once in each episode. Pass None as `now` to look them up again.
        """
        if now is None or not self._sender_names:
            self._sender_names = graph.node_names(self._publishers(self.topics))
        return self._sender_names

    def _second_publisher_error(self, now: Observation, topic: str, sequence: int | None) -> str:
        """Return an error message if this command is from a different publisher than the last one, and else "".

        Standard messages name no sender, but the DDS sequence numbers of one publisher only ever increase.
        """
        if now.episode_id != self._episode_id:
            self._episode_id, self._sender_names = now.episode_id, ""
            self._commanders = graph.participants(self._publishers(self.topics))
        elif topic != self._source or (sequence is not None and sequence <= self._sequence):
            topics = " and ".join(sorted({self._source, topic}))
            return f"Two nodes command one sim, or a node was restarted, on {topics}: {self._senders(None)}"
        self._source, self._sequence = topic, sequence or 0
        return ""
