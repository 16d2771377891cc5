"""The commands of an ordinary robot, as chunks of one action."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from geometry_msgs.msg import TwistStamped
from sensor_msgs.msg import Joy
from std_msgs.msg import Float64, Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

from ..conventions import EEF_DELTAS, JOINT_SUFFIX, hold_action, is_gripper
from ..errors import RunError, unknown
from ..mapping import InputMap
from ..records import Chunk, Description, Floats, Observation, Outcome
from ..sim.machine import EpisodeMachine
from .convert import nanoseconds
from .session import Session, Topic
from .standard_topics import participants

LONGEST_TRAJECTORY_S = 600.0


class StandardCommands:
    def __init__(self, session: Session, machine: EpisodeMachine, description: Description, joy_map: Path) -> None:
        self._node, self._machine, self._description = session.node, machine, description
        self._names, self._lockstep = description.action.names, description.mode == "lockstep"
        self._session = session
        self._subscriptions: list[Any] = []
        self._gripper: float | None = None
        self._episode_id, self._source, self._sequence = "", "", 0
        self._sender_names = ""
        self._stamped: bool | None = None
        if description.control_mode == "delta" and set(EEF_DELTAS) & set(self._names):
            # First, so that a gripper value sent before a twist is also taken before it.
            session.subscribe(Topic("gripper", Float64, 1), self._on_gripper)
            self._listen("twist", TwistStamped, self._from_twist)
        if description.control_mode == "position":
            self._listen("joint_trajectory", JointTrajectory, self._from_trajectory)
        self._listen("command", Float64MultiArray, lambda message, _: np.array(message.data, np.float32)[None])
        self._joy = InputMap(joy_map, description)
        if self._joy.covers_any:
            self._listen("joy", Joy, self._from_joy)

    @property
    def counts_steps(self) -> bool:
        """Whether the episode's driver cannot say which step it answers, and so must see only those that are due."""
        return self._lockstep and self._stamped is False

    def step_counters(self) -> set[bytes]:
        """The participants that would answer a repeated step as if it were the next one."""
        if self._stamped or not self._lockstep:
            return set()
        return participants(self._publishers())

    def forget_driver(self) -> None:
        self._stamped = None

    def _publishers(self) -> list[Any]:
        return [
            info for each in self._subscriptions for info in self._node.get_publishers_info_by_topic(each.topic_name)
        ]

    def _listen(self, topic: str, kind: Any, convert: Callable[[Any, Observation], Floats]) -> None:
        def on_command(message: Any, info: dict[str, Any]) -> None:
            now = self._machine.current
            # A joystick's stamp is the wall clock's, and names no step.
            stamp_ns = nanoseconds(message.header.stamp) if kind in (TwistStamped, JointTrajectory) else 0
            if now is None:
                self._machine.drop()
                return
            try:
                self._check_source(now, topic, info["publication_sequence_number"])
                if self._lockstep and stamp_ns not in (0, now.stamp_ns):
                    self._machine.drop()
                    return
                actions = convert(message, now)
            except RunError as error:
                self._machine.stop(Outcome.ERROR, str(error))
                return
            self._stamped = bool(stamp_ns)
            agent_id = f"{self._node.resolve_topic_name(topic)} (from {self._senders(now)})"
            flat, width = actions.ravel(), actions.shape[1]
            self._machine.submit(Chunk(agent_id, now.episode_id, now.step, flat, width, next_needs_images=False))

        self._subscriptions.append(self._session.subscribe(Topic(topic, kind), on_command))

    def _senders(self, now: Observation | None) -> str:
        """Looked up once an episode, and afresh without one."""
        if now is None or not self._sender_names:
            names = {f"{info.node_namespace.rstrip('/')}/{info.node_name}" for info in self._publishers()}
            self._sender_names = " and ".join(sorted(names))
        return self._sender_names

    def _check_source(self, now: Observation, topic: str, sequence: int | None) -> None:
        """Standard messages name no sender. But one publisher's DDS sequence numbers only ever rise."""
        if now.episode_id != self._episode_id:
            self._episode_id, self._sender_names = now.episode_id, ""
        elif topic != self._source or (sequence is not None and sequence <= self._sequence):
            topics = " and ".join(sorted({self._source, topic}))
            raise RunError(f"Two nodes command one sim, on {topics}: {self._senders(None)}")
        self._source, self._sequence = topic, sequence or 0

    def _held(self, now: Observation) -> Floats:
        return hold_action(self._description, now.action if now.step else None, now.frame).copy()

    def _on_gripper(self, message: Float64) -> None:
        self._gripper = message.data

    def _from_twist(self, message: TwistStamped, now: Observation) -> Floats:
        linear, angular = message.twist.linear, message.twist.angular
        values = dict(zip(EEF_DELTAS, (linear.x, linear.y, linear.z, angular.x, angular.y, angular.z), strict=True))
        values |= {name: self._gripper or 0.0 for name in self._names if is_gripper(name)}
        return np.array([[values.get(name, 0.0) for name in self._names]], np.float32)

    def _from_joy(self, message: Joy, now: Observation) -> Floats:
        inputs = {
            f"{group}.{i}": float(x) for group in ("axes", "buttons") for i, x in enumerate(getattr(message, group))
        }
        return self._joy.action(self._held(now), inputs)[None]

    def _from_trajectory(self, message: JointTrajectory, now: Observation) -> Floats:
        joints = [name.removesuffix(JOINT_SUFFIX) for name in self._names]
        named = [name.removesuffix(JOINT_SUFFIX) for name in message.joint_names]
        for name in set(named) - set(joints):
            raise unknown("joint", name, joints)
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
