"""Emulates ros2_control's two gripper controllers, which differ in their action type."""

import math
from typing import Any, override

import numpy as np
from control_msgs.action import GripperCommand, ParallelGripperCommand
from sensor_msgs.msg import JointState

from ...core.episode.messages import Message
from ...core.episode.records import Floats
from ...core.errors import RunError
from ...robot.gripper import GripperGoal, GripperState
from ...robot.model import Robot
from ...robot.profile import GripperSpec
from ..node import RosNode
from .base import Controller, Inbox
from .goals import RESULT_KEPT_S, GoalServer


class GripperController(Controller):
    """Serves the `GripperCommand` action.

    The benchmark decides the gripper's force. So a goal's `max_effort` is ignored, and the reported effort is 0.
    """

    KIND: Any = GripperCommand

    def __init__(self, node: RosNode, robot: Robot, inbox: Inbox, name: str, spec: GripperSpec) -> None:
        super().__init__(node, robot, inbox, name, spec)
        self._spec, self._state = spec, GripperState(0.0, 0.0)
        self._goal: GripperGoal | None = None
        self._stop_where_it_is = False
        kept_s = 1 if spec.every_tick else RESULT_KEPT_S
        self._server = GoalServer(
            node, self.KIND, self.action, lambda goal: self._take_goal(self._take, goal), self._on_cancel, kept_s
        )

    @property
    @override
    def has_goal(self) -> bool:
        return self._server.is_active

    @override
    def update(self, now_ns: int, action: Floats) -> bool:
        (position,), (velocity,) = self._robot.positions(self._joints), self._robot.velocities(self._joints)
        self._state, goal = GripperState(float(position), float(velocity)), self._goal
        if goal is None:
            stops, self._stop_where_it_is = self._stop_where_it_is, False
            if stops:
                self._robot.set_targets(action, self._joints, np.array([position]))
            return stops
        self._robot.set_targets(action, self._joints, np.array([goal.target]))
        state = self._state = goal.judge(now_ns, float(position), float(velocity))
        self._server.report(self._message(self.KIND.Feedback))
        if state.reached_goal or state.stalled:
            self._finish(succeeded=state.reached_goal or self._spec.allow_stalling)
        return True

    @override
    def clear(self) -> None:
        self._finish()

    def _finish(self, succeeded: bool = False) -> None:
        self._server.finish(self._message(self.KIND.Result), succeeded)
        self._goal, self._stop_where_it_is = None, False
        self._state = GripperState(self._state.position, self._state.velocity)

    def _take(self, goal: Message) -> None:
        target = self._target(goal)
        if not math.isfinite(target):
            raise RunError("The gripper goal's position is NaN or infinity")
        self._finish()
        self._goal = GripperGoal(target, self._spec)

    def _on_cancel(self) -> None:
        self._finish()
        self._stop_where_it_is = True

    def _target(self, goal: Message) -> float:
        return float(goal.command.position)

    def _message(self, kind: Any) -> Message:
        return kind(position=self._state.position, stalled=self._state.stalled, reached_goal=self._state.reached_goal)


class ParallelGripperController(GripperController):
    """Serves the `ParallelGripperCommand` action for a gripper with one joint."""

    KIND = ParallelGripperCommand

    @override
    def _target(self, goal: Message) -> float:
        if len(goal.command.position) != 1:
            raise RunError(f"The goal has {len(goal.command.position)} positions, but a gripper takes exactly one")
        return float(goal.command.position[0])

    @override
    def _message(self, kind: Any) -> Message:
        now = self._state
        message = kind(state=JointState(name=self._spec.joints, position=[now.position], velocity=[now.velocity]))
        if kind is self.KIND.Result:
            message.stalled, message.reached_goal = now.stalled, now.reached_goal
        return message
