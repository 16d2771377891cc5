"""When ros2_control's gripper controllers call a goal reached, or stalled."""

from dataclasses import dataclass

from .profile import GripperSpec


@dataclass(frozen=True)
class GripperState:
    """The finger's position and velocity in the robot's units, and what they mean for its goal."""

    position: float
    velocity: float
    reached_goal: bool = False
    stalled: bool = False


class GripperGoal:
    """One target position."""

    def __init__(self, target: float, spec: GripperSpec) -> None:
        self.target, self._spec = target, spec
        self._moved_at_ns: int | None = None

    def judge(self, now_ns: int, position: float, velocity: float) -> GripperState:
        """Call before each step."""
        if abs(self.target - position) < self._spec.goal_tolerance:
            return GripperState(position, velocity, reached_goal=True)
        if self._moved_at_ns is None or abs(velocity) > self._spec.stall_velocity_threshold:
            self._moved_at_ns = now_ns
        return GripperState(position, velocity, stalled=now_ns - self._moved_at_ns > self._spec.stall_timeout * 1e9)
