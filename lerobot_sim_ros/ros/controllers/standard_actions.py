"""Chooses the standard command topics that fit a benchmark, and converts their messages to actions."""

import math
import re
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

import numpy as np
from geometry_msgs.msg import TwistStamped
from sensor_msgs.msg import Joy
from std_msgs.msg import Float64, Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

from ...core.episode.components import JOINT_SUFFIX
from ...core.episode.conventions import EEF_DELTAS
from ...core.episode.messages import Message, nanoseconds
from ...core.episode.records import Floats
from ...core.errors import RunError, UsageError, require_known
from ...robot import trajectory
from ...robot.input_map import InputMap
from ...robot.model import Robot
from ..node import MessageInfo, RosNode

LONGEST_TRAJECTORY_S = 600.0

# Converts a message to actions of shape (steps, action width). It may raise a RunError.
type Conversion = Callable[[Message], Floats]


class GripperValue:
    """Pairs each twist command with the value that the `gripper` topic had when the twist was sent.

    It compares the times of sending, because messages on the two topics may arrive in a different order.
    """

    def __init__(self, since_ns: int = 0) -> None:
        """Start with a value of 0, and ignore messages that arrived before `since_ns`, in an earlier episode."""
        self.value, self._since_ns = 0.0, since_ns
        self._pending: deque[tuple[int, float]] = deque(maxlen=64)

    def add(self, value: float, sent_ns: int, received_ns: int) -> None:
        """Queue a gripper value until a twist arrives that was sent after it. Both times are wall-clock times."""
        if not 0 < received_ns < self._since_ns:
            self._pending.append((sent_ns, value))

    def advance(self, until_ns: float) -> None:
        """Apply the queued gripper values that were sent up to this wall-clock time."""
        while self._pending and self._pending[0][0] <= until_ns:
            _, self.value = self._pending.popleft()


class StandardActions:
    """Lists the standard command topics that fit a benchmark, and converts their messages to actions.

    This class subscribes only to `gripper`. The caller must then subscribe to the command topics in `topics`. That
    order makes the executor handle `gripper` first.
    """

    def __init__(self, node: RosNode, robot: Robot, joy_map: Path, one_step: bool) -> None:
        """Choose the topics for this robot. If `one_step` is set, a trajectory with several points is refused."""
        description = robot.description
        self._robot, self._names, self._one_step = robot, description.action.names, one_step
        self.gripper = GripperValue()
        self.topics: dict[str, tuple[type, Conversion]] = {}
        if description.control_mode == "delta" and set(EEF_DELTAS) & set(self._names):
            node.subscribe_to_any_reliability("gripper", Float64, self._on_gripper)
            self.topics["twist"] = TwistStamped, self._from_twist
        if description.control_mode == "position":
            self.topics["joint_trajectory"] = JointTrajectory, self._from_trajectory
        self.topics["command"] = Float64MultiArray, lambda message: np.array(message.data, np.float32)[None]
        self._joy = InputMap(joy_map, description)
        if wrong := [name for name in self._joy.own_inputs if not re.fullmatch(r"(axes|buttons)\.\d+", name)]:
            raise UsageError(f"{joy_map} names the input {wrong[0]!r}, but a joystick has only axes.N and buttons.N.")
        if self._joy.covers_any:
            self.topics["joy"] = Joy, self._from_joy

    def forget_gripper(self) -> None:
        """Reset the gripper value to 0, and ignore gripper messages that have already arrived."""
        self.gripper = GripperValue(since_ns=time.time_ns())

    def _on_gripper(self, message: Float64, info: MessageInfo) -> None:
        self.gripper.add(message.data, info["source_timestamp"], info["received_timestamp"])

    def _from_twist(self, message: TwistStamped) -> Floats:
        linear, angular = message.twist.linear, message.twist.angular
        values = dict(zip(EEF_DELTAS, (linear.x, linear.y, linear.z, angular.x, angular.y, angular.z), strict=True))
        values |= {name: self.gripper.value for name in self._names if self._robot.description.is_gripper(name)}
        return np.array([[values.get(name, 0.0) for name in self._names]], np.float32)

    def _from_joy(self, message: Joy) -> Floats:
        inputs = {
            f"{group}.{i}": float(x) for group in ("axes", "buttons") for i, x in enumerate(getattr(message, group))
        }
        return self._joy.action(self._robot.held(), inputs)[None]

    def _from_trajectory(self, message: JointTrajectory) -> Floats:
        robot = self._robot
        named = [name if name in robot.joints else name.removesuffix(JOINT_SUFFIX) for name in message.joint_names]
        require_known("joint", named, [name for name, joint in robot.joints.items() if joint.action_index is not None])
        if not named or not message.points or any(len(point.positions) != len(named) for point in message.points):
            raise RunError("A JointTrajectory needs joint names, and points with a position for each of them")
        joints, fps = [robot.joints[name] for name in named], robot.description.fps
        points = [trajectory.Point(nanoseconds(x.time_from_start), np.array(x.positions)) for x in message.points]
        targets = [points[0].positions]
        if len(points) > 1:
            if self._one_step:
                raise RunError(f"In lockstep one command is one step, but the trajectory has {len(points)} points")
            times = [point.time_ns / 1e9 for point in points]
            if times != sorted(set(times)) or times[-1] > LONGEST_TRAJECTORY_S:
                raise RunError(f"A trajectory's time_from_start must increase, to {LONGEST_TRAJECTORY_S:g} s at most")
            path = trajectory.Path(trajectory.Point(0, robot.last_targets(joints)), points)
            steps = range(1, math.ceil(times[-1] * fps) + 1)
            targets = [path.sample(round(step * 1e9 / fps)).positions for step in steps]
        actions = np.tile(robot.held(), (len(targets), 1))
        for action, positions in zip(actions, targets, strict=True):
            robot.set_targets(action, joints, positions)
        return actions
