"""Decides when a gripper has reached its goal or has stalled, as ros2_control's gripper controllers do."""

from dataclasses import dataclass

from .profile import GripperSpec


@dataclass(frozen=True)
class GripperState:
    """Holds a gripper's position and velocity in the robot's units, and whether it has reached its goal or stalled."""

    position: float
    velocity: float
    reached_goal: bool = False
    stalled: bool = False


class GripperGoal:
    """Tracks a gripper's progress towards one target position."""

    def __init__(self, target: float, spec: GripperSpec) -> None:
        self.target, self._spec = target, spec
        self._moved_at_ns: int | None = None

    def judge(self, now_ns: int, position: float, velocity: float) -> GripperState:
        """Return the gripper's state, with whether it has reached the target or stalled. Call this before each step."""
        if abs(self.target - position) < self._spec.goal_tolerance:
            return GripperState(position, velocity, reached_goal=True)
        if self._moved_at_ns is None or abs(velocity) > self._spec.stall_velocity_threshold:
            self._moved_at_ns = now_ns
        return GripperState(position, velocity, stalled=now_ns - self._moved_at_ns > self._spec.stall_timeout * 1e9)
