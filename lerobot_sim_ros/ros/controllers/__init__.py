"""Emulates the command topics and actions of ros2_control's controllers and of MoveIt Servo for a simulated robot."""

from pathlib import Path

from ...robot import profile as specs
from ...robot.model import Robot
from ..node import RosNode
from .base import Controller, Inbox
from .forward import ForwardController
from .standard import StandardController
from .twist import TwistController


def make_controllers(node: RosNode, robot: Robot, inbox: Inbox, joy_map: Path) -> list[Controller]:
    """Create the robot profile's controllers, or one controller for the standard command topics if it has none."""
    if not robot.controllers:
        return [StandardController(node, robot, inbox, joy_map)]
    return [_controller(node, robot, inbox, name, spec) for name, spec in robot.controllers.items()]


def _controller(node: RosNode, robot: Robot, inbox: Inbox, name: str, spec: specs.ControllerSpec) -> Controller:
    if isinstance(spec, specs.TwistSpec):
        return TwistController(node, robot, inbox, name, spec)
    if isinstance(spec, specs.ForwardSpec):
        return ForwardController(node, robot, inbox, name, spec)
    # These two need control_msgs, which a ROS installation may lack.
    from .gripper import GripperController, ParallelGripperController
    from .trajectory import TrajectoryController

    if isinstance(spec, specs.TrajectorySpec):
        return TrajectoryController(node, robot, inbox, name, spec)
    assert isinstance(spec, specs.GripperSpec)
    kind = ParallelGripperController if isinstance(spec, specs.ParallelGripperSpec) else GripperController
    return kind(node, robot, inbox, name, spec)
