"""What ros2_control's joint trajectory controller computes: which trajectories it takes, and how it follows them."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import pairwise

import numpy as np

from ...core.errors import RunError, require_known
from ...core.robot_profile import TrajectorySpec
from .model import Values

STILL = float(np.finfo(np.float32).eps)  # a last velocity up to this is 0


class Code(IntEnum):
    """The error codes of `FollowJointTrajectory` that can occur. A bad goal is rejected, and has none."""

    SUCCESSFUL = 0
    INVALID_GOAL = -1  # it was replaced, or its episode ended
    PATH_TOLERANCE_VIOLATED = -4
    GOAL_TOLERANCE_VIOLATED = -5


@dataclass(frozen=True)
class Point:
    """The joints at one time. Velocities and accelerations may be empty."""

    time_ns: int
    positions: Values
    velocities: Values
    accelerations: Values

    @property
    def derivatives(self) -> list[Values]:
        """Positions, then velocities if it has them, then accelerations if it has both."""
        if not self.velocities.size:
            return [self.positions]
        return [self.positions, self.velocities, *([self.accelerations] if self.accelerations.size else [])]


@dataclass(frozen=True)
class Trajectory:
    """Its points' times count from `start_ns` on the sim's clock, or if that is 0, from when it is taken up."""

    names: tuple[str, ...]
    points: Sequence[Point]
    start_ns: int = 0


@dataclass(frozen=True)
class Tolerances:
    """Rows for position and velocity, and a column for each joint. 0 is not checked, for the time neither."""

    path: Values
    goal: Values
    goal_time_ns: int


@dataclass(frozen=True)
class Progress:
    """One step along a trajectory. `code` is set once a goal for it would be over."""

    targets: Values
    desired: Point
    code: Code | None = None
    reason: str = ""


def check(trajectory: Trajectory, spec: TrajectorySpec) -> None:
    """Raise a RunError for a trajectory that ros2_control would reject, whatever the time."""
    names, points = trajectory.names, trajectory.points
    require_known("joint", names, spec.joints)
    if len(set(names)) < len(names):
        raise RunError("It names a joint twice")
    missing = [name for name in spec.joints if name not in names]
    if not names or (missing and not spec.allow_partial_joints_goal):
        raise RunError(f"It lacks the joints {', '.join(missing)}. See allow_partial_joints_goal")
    if not points:
        raise RunError("It has no points")
    for number, point in enumerate(points):
        optional = {point.velocities.size, point.accelerations.size}
        if point.positions.size != len(names) or not optional <= {0, len(names)}:
            raise RunError(f"Its point {number} does not have one value for each of the {len(names)} joints")
        if not all(np.isfinite(values).all() for values in point.derivatives):
            raise RunError(f"Its point {number} holds NaN or infinity")
    if any(later.time_ns <= earlier.time_ns for earlier, later in pairwise(points)):
        raise RunError("Its time_from_start does not rise from point to point")
    if (abs(points[-1].velocities) > STILL).any() and not spec.allow_nonzero_velocity_at_trajectory_end:
        raise RunError("Its last point has a velocity. See allow_nonzero_velocity_at_trajectory_end")


def default_tolerances(spec: TrajectorySpec) -> Tolerances:
    """Those of a goal that names none."""
    goal = np.outer([spec.goal_tolerance, spec.stopped_velocity_tolerance], np.ones(len(spec.joints)))
    return Tolerances(np.zeros_like(goal), goal, round(spec.goal_time * 1e9))


class Follower:
    """Follows one trajectory from the joints' measured state. Joints that it leaves out keep their `held` targets."""

    def __init__(
        self, trajectory: Trajectory, tolerances: Tolerances, joints: Sequence[str], start: Point, held: Values
    ) -> None:
        self._joints, self._tolerances = joints, tolerances
        columns, origin_ns = [joints.index(name) for name in trajectory.names], trajectory.start_ns or start.time_ns

        def widened(values: Values, others: Values) -> Values:
            if not values.size:
                return values
            whole = others.copy()
            whole[columns] = values
            return whole

        still = np.zeros(len(joints))
        points = [
            Point(
                origin_ns + point.time_ns,
                widened(point.positions, held),
                widened(point.velocities, still),
                widened(point.accelerations, still),
            )
            for point in trajectory.points
        ]
        if points[0].time_ns > start.time_ns:
            points.insert(0, replace(start, positions=widened(start.positions[columns], held)))
        self._points, self._began_ns = points, start.time_ns

    def advance(self, measured: Point, period_ns: int) -> Progress:
        """The targets for the step that starts at the measured time, and lasts this long."""
        now_ns, end_ns = measured.time_ns, self._points[-1].time_ns
        desired, targets = self._sample(now_ns), self._sample(now_ns + period_ns).positions
        errors = np.abs([desired.positions - measured.positions, desired.velocities - measured.velocities])
        if now_ns == self._began_ns:  # it has had no effect yet
            return Progress(targets, desired)
        if now_ns < end_ns:
            if reason := self._violation(errors, self._tolerances.path):
                return Progress(measured.positions, desired, Code.PATH_TOLERANCE_VIOLATED, reason)
            return Progress(targets, desired)
        reason = self._violation(errors, self._tolerances.goal)
        if not reason:
            return Progress(targets, desired, Code.SUCCESSFUL, "Goal successfully reached!")
        if 0 < self._tolerances.goal_time_ns < now_ns - end_ns:
            return Progress(measured.positions, desired, Code.GOAL_TOLERANCE_VIOLATED, reason)
        return Progress(targets, desired)

    def _sample(self, time_ns: int) -> Point:
        """Linear, cubic or quintic, by the derivatives that both ends of a segment have."""
        index = bisect_right(self._points, time_ns, key=lambda point: point.time_ns)
        before = self._points[index - 1]
        if index == len(self._points):
            still = np.zeros(len(self._joints))
            return Point(time_ns, before.positions, before.velocities if before.velocities.size else still, still)
        from scipy.interpolate import BPoly

        after = self._points[index]
        shared = min(len(before.derivatives), len(after.derivatives))
        ends = [0.0, (after.time_ns - before.time_ns) / 1e9]
        curve = BPoly.from_derivatives(ends, [before.derivatives[:shared], after.derivatives[:shared]])
        seconds = (time_ns - before.time_ns) / 1e9
        return Point(time_ns, curve(seconds), curve(seconds, 1), curve(seconds, 2))

    def _violation(self, errors: Values, limits: Values) -> str:
        beyond = np.argwhere((limits > 0) & (errors > limits))
        if not beyond.size:
            return ""
        row, column = beyond[0]
        what = f"{('position', 'velocity')[row]} of {self._joints[column]}"
        return f"The {what} is off by {errors[row, column]:.4g}, with a tolerance of {limits[row, column]:g}"
