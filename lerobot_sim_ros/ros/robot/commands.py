"""The commands of an ordinary robot, as chunks of one action."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from geometry_msgs.msg import TwistStamped
from rclpy.subscription import Subscription
from rclpy.topic_endpoint_info import TopicEndpointInfo
from sensor_msgs.msg import Joy
from std_msgs.msg import Float64, Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

from ...core.conventions import EEF_DELTAS, JOINT_SUFFIX, hold_action, is_gripper
from ...core.errors import RunError, require_known
from ...core.input_map import InputMap
from ...core.messages import Message, nanoseconds
from ...core.records import Chunk, Description, Floats, Observation, Outcome
from ...sim.machine import EpisodeMachine
from ..node import MessageInfo, RosNode, Topic
from .topics import participants

LONGEST_TRAJECTORY_S = 600.0


class GripperValue:
    """The value on `gripper` as it was when a twist was sent, though two topics arrive in no common order."""

    def __init__(self, since_ns: int = 0) -> None:
        """What arrived before `since_ns` belongs to an earlier episode."""
        self.value, self._since_ns = 0.0, since_ns
        self._pending: deque[tuple[int, float]] = deque(maxlen=64)

    def add(self, value: float, sent_ns: int, received_ns: int) -> None:
        """Keep a value until a twist that was sent after it. Times are the wall clock's."""
        if not 0 < received_ns < self._since_ns:
            self._pending.append((sent_ns, value))

    def advance(self, until_ns: float) -> None:
        """Take on the values that were sent until this wall-clock time."""
        while self._pending and self._pending[0][0] <= until_ns:
            _, self.value = self._pending.popleft()


class StandardCommands:
    """Subscribes to the command topics that fit the benchmark, and submits each command to the machine."""

    def __init__(
        self, node: RosNode, machine: EpisodeMachine, description: Description, joy_map: Path, in_run: bool
    ) -> None:
        self._machine, self._description = machine, description
        self._names, self._lockstep = description.action.names, description.mode == "lockstep"
        self._node = node
        self._strict = in_run and self._lockstep  # a command that answers no step stops the run
        self._subscriptions: dict[str, Subscription] = {}
        self._gripper = GripperValue()
        self._episode_id, self._source, self._sequence = "", "", 0
        self._sender_names = ""
        self._stamped: bool | None = None
        self._drivers: set[bytes] = set()  # the participants that could command when this episode got going
        self._asked_ns = 0  # wall time at which the step that is due was published
        self._finished = False  # the last episode ran to its end, so no answer to it is still to come
        self._surplus_after_end = False
        if description.control_mode == "delta" and set(EEF_DELTAS) & set(self._names):
            # First, so that a gripper value sent before a twist is also taken before it.
            node.subscribe(Topic("gripper", Float64), self._on_gripper)
            self._listen("twist", TwistStamped, self._from_twist)
        if description.control_mode == "position":
            self._listen("joint_trajectory", JointTrajectory, self._from_trajectory)
        self._listen("command", Float64MultiArray, lambda message, _: np.array(message.data, np.float32)[None])
        self._joy = InputMap(joy_map, description)
        if self._joy.covers_any:
            self._listen("joy", Joy, self._from_joy)
        self._in_run = in_run

    @property
    def counts_steps(self) -> bool:
        """Whether the episode's driver cannot say which step it answers, and so must see only those that are due."""
        return self._lockstep and self._stamped is False

    def step_counters(self) -> set[bytes]:
        """The participants that would answer a repeated step as if it were the next one."""
        if self._stamped or not self._lockstep:
            return set()
        return participants(self._publishers(self._subscriptions))

    def must_keep_count(self) -> bool:
        """Whether only the number of a node's commands shows that this run's steps got the right ones."""
        if not self._strict or self._stamped:
            return False
        present = participants(self._publishers(self._subscriptions.keys() - {"joy"}))
        return bool(present & self._drivers if self._drivers else present)  # one that has died answers no more

    def forget_driver(self) -> None:
        """An `ActionChunk` has come, so no standard node is known to drive."""
        self._stamped = None

    def expect_answer(self, observation: Observation) -> None:
        """Call just before a step is first published."""
        self._finished |= observation.time_step.done
        if observation.action_due:
            self._asked_ns = time.time_ns()
        if observation.step == 0 and self._in_run:
            self._gripper = GripperValue(since_ns=self._asked_ns)
            self._drivers = participants(self._publishers(self._subscriptions))

    def _publishers(self, topics: Iterable[str]) -> list[TopicEndpointInfo]:
        names = [self._subscriptions[topic].topic_name for topic in topics]
        return [info for name in names for info in self._node.rclpy_node.get_publishers_info_by_topic(name)]

    def _listen(self, topic: str, kind: type, convert: Callable[[Message, Observation], Floats]) -> None:
        def on_command(message: Message, info: MessageInfo) -> None:
            now = self._machine.current
            # A joystick's stamp is the wall clock's, and names no step.
            stamp_ns = nanoseconds(message.header.stamp) if kind in (TwistStamped, JointTrajectory) else 0
            if self._strict and not stamp_ns and kind is not Joy and self._is_surplus(info["received_timestamp"]):
                self._on_surplus(now, topic)
                return
            if now is None:
                self._machine.drop()
                return
            if rivals := self._rivals(now, topic, info["publication_sequence_number"]):
                self._machine.stop(Outcome.ERROR, rivals)  # not fatal: a node that was restarted looks the same
                return
            if self._lockstep and stamp_ns not in (0, now.stamp_ns):
                self._machine.drop()
                return
            self._gripper.advance(info["source_timestamp"] if self._strict else math.inf)
            try:
                actions = convert(message, now)
            except RunError as error:
                self._machine.halt(str(error))
                return
            self._stamped, self._finished = bool(stamp_ns), False
            agent_id = f"{self._node.rclpy_node.resolve_topic_name(topic)} (from {self._senders(now)})"
            flat, width = actions.ravel(), actions.shape[1]
            self._machine.submit(Chunk(agent_id, now.episode_id, now.step, flat, width, next_needs_images=False))

        self._subscriptions[topic] = self._node.subscribe(Topic(topic, kind), on_command)

    def _is_surplus(self, received_ns: int) -> bool:
        """A command cannot answer a step that is not due, or that was published after it arrived."""
        return self._surplus_after_end or not self._machine.awaits_action or 0 < received_ns < self._asked_ns

    def _on_surplus(self, now: Observation | None, topic: str) -> None:
        between_episodes = now is None or now.step == 0
        if between_episodes and not self._finished:  # before the first, or the answer to one that was cut short
            self._machine.drop()
        elif now is None:
            self._surplus_after_end = True  # the next episode reports it
        else:
            self._surplus_after_end = False
            doubt = ""
            if between_episodes:
                doubt = " The episode before was finished by then, and may be wrong: start a new run."
            self._machine.halt(
                f"{self._senders(None)} sent more commands on {topic} than there were steps, so they were taken for "
                "other steps than they answer. In lockstep, one node must answer once for each observation. A node "
                f"that answers twice or publishes from a timer needs --sim.mode=realtime.{doubt}"
            )

    def _senders(self, now: Observation | None) -> str:
        """Looked up once an episode, and afresh without one."""
        if now is None or not self._sender_names:
            senders = self._publishers(self._subscriptions)
            names = {f"{info.node_namespace.rstrip('/')}/{info.node_name}" for info in senders}
            self._sender_names = " and ".join(sorted(names))
        return self._sender_names

    def _rivals(self, now: Observation, topic: str, sequence: int | None) -> str:
        """Standard messages name no sender. But one publisher's DDS sequence numbers only ever rise."""
        if now.episode_id != self._episode_id:
            self._episode_id, self._sender_names = now.episode_id, ""
            self._drivers = participants(self._publishers(self._subscriptions))
        elif topic != self._source or (sequence is not None and sequence <= self._sequence):
            topics = " and ".join(sorted({self._source, topic}))
            return f"Two nodes command one sim, or one was restarted, on {topics}: {self._senders(None)}"
        self._source, self._sequence = topic, sequence or 0
        return ""

    def _held(self, now: Observation) -> Floats:
        return hold_action(self._description, now.action if now.step else None, now.time_step).copy()

    def _on_gripper(self, message: Float64, info: MessageInfo) -> None:
        self._gripper.add(message.data, info["source_timestamp"], info["received_timestamp"])

    def _from_twist(self, message: TwistStamped, now: Observation) -> Floats:
        linear, angular = message.twist.linear, message.twist.angular
        values = dict(zip(EEF_DELTAS, (linear.x, linear.y, linear.z, angular.x, angular.y, angular.z), strict=True))
        values |= {name: self._gripper.value for name in self._names if is_gripper(name)}
        return np.array([[values.get(name, 0.0) for name in self._names]], np.float32)

    def _from_joy(self, message: Joy, now: Observation) -> Floats:
        inputs = {
            f"{group}.{i}": float(x) for group in ("axes", "buttons") for i, x in enumerate(getattr(message, group))
        }
        return self._joy.action(self._held(now), inputs)[None]

    def _from_trajectory(self, message: JointTrajectory, now: Observation) -> Floats:
        joints = [name.removesuffix(JOINT_SUFFIX) for name in self._names]
        named = [name.removesuffix(JOINT_SUFFIX) for name in message.joint_names]
        require_known("joint", named, joints)
        if not named or not message.points or any(len(point.positions) != len(named) for point in message.points):
            raise RunError("A JointTrajectory needs joint names, and points with a position for each of them")
        targets = np.array([point.positions for point in message.points])
        columns = [joints.index(name) for name in named]
        held = self._held(now)
        if len(targets) > 1:
            if self._lockstep:
                raise RunError(f"In lockstep one command is one step, but the trajectory has {len(targets)} points")
            times = [nanoseconds(point.time_from_start) / 1e9 for point in message.points]
            if times != sorted(set(times)) or times[-1] > LONGEST_TRAJECTORY_S:
                raise RunError(f"A trajectory's time_from_start must rise, to {LONGEST_TRAJECTORY_S:g} s at most")
            steps = np.arange(1, np.ceil(times[-1] * self._description.fps) + 1) / self._description.fps
            path = np.vstack([held[columns], targets])
            targets = np.column_stack([np.interp(steps, [0.0, *times], joint) for joint in path.T])
        actions = np.tile(held, (len(targets), 1))
        actions[:, columns] = targets
        return actions
