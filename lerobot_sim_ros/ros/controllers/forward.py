"""Emulates ros2_control's forward command controller, for positions."""

from typing import override

import numpy as np
from std_msgs.msg import Float64MultiArray

from ...core.episode.records import Floats
from ...core.errors import RunError
from ...robot.model import Robot, Values
from ...robot.profile import ForwardSpec
from ..node import RosNode
from .base import Controller, Inbox


class ForwardController(Controller):
    """Takes a `Float64MultiArray` with one target position for each of its joints, in the order of the joints."""

    def __init__(self, node: RosNode, robot: Robot, inbox: Inbox, name: str, spec: ForwardSpec) -> None:
        super().__init__(node, robot, inbox, name, spec)
        self._targets: Values | None = None
        self._listen(spec.topic, Float64MultiArray, self._take)

    @override
    def update(self, now_ns: int, action: Floats) -> bool:
        targets, self._targets = self._targets, None
        if targets is not None:
            self._robot.set_targets(action, self._joints, targets)
        return targets is not None

    @override
    def clear(self) -> None:
        self._targets = None

    def _take(self, message: Float64MultiArray) -> None:
        targets, count = np.array(message.data), len(self._joints)
        if len(targets) != count:
            names = ", ".join(joint.name for joint in self._joints)
            raise RunError(f"The command has {len(targets)} values, but the controller has {count} joints: {names}")
        if not np.isfinite(targets).all():
            raise RunError("The command holds NaN or infinity")
        self._targets = targets
