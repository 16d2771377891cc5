"""Validates and follows joint trajectories as ros2_control's joint trajectory controller does."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from itertools import accumulate, pairwise

import numpy as np

from ..core.errors import RunError, require_known
from .model import Values
from .profile import TrajectorySpec

STILL = float(np.finfo(np.float32).eps)  # A final velocity up to this value counts as 0.


class Code(IntEnum):
    """Lists the `FollowJointTrajectory` result codes that can occur. An invalid goal is rejected without a result."""

    SUCCESSFUL = 0
    INVALID_GOAL = -1  # The goal was replaced, or its episode ended.
    PATH_TOLERANCE_VIOLATED = -4
    GOAL_TOLERANCE_VIOLATED = -5


@dataclass(frozen=True)
class Point:
    """Holds the joints' positions at one time, and optionally their velocities and accelerations."""

    time_ns: int
    positions: Values
    velocities: Values = field(default_factory=lambda: np.zeros(0))
    accelerations: Values = field(default_factory=lambda: np.zeros(0))

    @property
    def derivatives(self) -> list[Values]:
        """Return the list [positions, velocities, accelerations], cut off before the first one that the point lacks."""
        if not self.velocities.size:
            return [self.positions]
        return [self.positions, self.velocities, *([self.accelerations] if self.accelerations.size else [])]


@dataclass(frozen=True)
class Trajectory:
    """Holds a joint trajectory whose point times count from `start_ns` in sim time.

    If `start_ns` is 0, they count from the moment at which the controller starts to follow the trajectory.
    """

    names: tuple[str, ...]
    points: Sequence[Point]
    start_ns: int = 0


@dataclass(frozen=True)
class Tolerances:
    """Holds the path, goal and time tolerances of a trajectory. A tolerance of 0 is not checked.

    `path` and `goal` have one row for position and one for velocity, and a column for each joint.
    """

    path: Values
    goal: Values
    goal_time_ns: int
    timeout_ns: int = 0  # This long after the trajectory's end, the joints are held where they are.


@dataclass(frozen=True)
class Progress:
    """Holds the joint targets for one step along a trajectory. `code` is set once the trajectory has finished."""

    targets: Values
    desired: Point
    code: Code | None = None
    reason: str = ""
    target_velocities: Values = field(default_factory=lambda: np.zeros(0))


def check(trajectory: Trajectory, spec: TrajectorySpec) -> None:
    """Raise a RunError if ros2_control would reject the trajectory for its joints or points. The stamp is ignored."""
    names, points = trajectory.names, trajectory.points
    require_known("joint", names, spec.joints)
    if len(set(names)) < len(names):
        raise RunError("The trajectory names a joint twice")
    missing = [name for name in spec.joints if name not in names]
    if not names or (missing and not spec.allow_partial_joints_goal):
        raise RunError(f"The trajectory lacks the joints {', '.join(missing)}. See allow_partial_joints_goal")
    if not points:
        raise RunError("The trajectory has no points")
    for number, point in enumerate(points):
        parts = point.positions, point.velocities, point.accelerations
        enough = parts if spec.allow_integration_in_goal_trajectories else parts[:1]
        if not any(values.size for values in enough) or not {values.size for values in parts} <= {0, len(names)}:
            raise RunError(f"Trajectory point {number} does not have one value for each of the {len(names)} joints")
        if not all(np.isfinite(values).all() for values in parts):
            raise RunError(f"Trajectory point {number} holds NaN or infinity")
    if any(later.time_ns <= earlier.time_ns for earlier, later in pairwise(points)):
        raise RunError("The trajectory's time_from_start does not increase from point to point")
    if (abs(points[-1].velocities) > STILL).any() and not spec.allow_nonzero_velocity_at_trajectory_end:
        raise RunError("The trajectory's last point has a velocity. See allow_nonzero_velocity_at_trajectory_end")


def default_tolerances(spec: TrajectorySpec) -> Tolerances:
    """Return the controller's configured tolerances, which apply to a goal that gives none."""
    path = [(spec.path_tolerances.get(name, 0.0), 0.0) for name in spec.joints]
    goal = [(spec.goal_tolerances.get(x, spec.goal_tolerance), spec.stopped_velocity_tolerance) for x in spec.joints]
    return Tolerances(np.transpose(path), np.transpose(goal), round(spec.goal_time * 1e9))


def _integrated(before: Point, point: Point) -> Point:
    """Fill in a point's missing positions and velocities by trapezoidal integration from the point before it."""
    if point.positions.size:
        return point
    seconds, still = max(0, point.time_ns - before.time_ns) / 1e9, np.zeros(before.positions.size)
    velocities, accelerations = (x if x.size else still for x in (before.velocities, before.accelerations))
    if not point.velocities.size:
        point = replace(point, velocities=velocities + (accelerations + point.accelerations) / 2 * seconds)
    return replace(point, positions=before.positions + (velocities + point.velocities) / 2 * seconds)


class Path:
    """Gives the joints' values at any time along a trajectory, from a start state through each of its points."""

    def __init__(self, start: Point, points: Sequence[Point], interpolates: bool = True) -> None:
        """Build a path from `start` through the points, whose times must be on the same clock.

        If `interpolates` is false, the path jumps from point to point.
        """
        self._points, self._interpolates = list(accumulate(points, _integrated, initial=start)), interpolates
        self._has_lead_in = points[0].time_ns > start.time_ns
        if not self._has_lead_in:
            del self._points[0]
        self.end_ns = points[-1].time_ns

    def sample(self, time_ns: int) -> Point:
        """Return the point at a time. Segments are linear, cubic or quintic, depending on the derivatives given."""
        index = bisect_right(self._points, time_ns, key=lambda point: point.time_ns)
        before = self._points[index - 1]
        still = np.zeros(before.positions.size)
        if index == len(self._points) or not self._interpolates:
            is_between = index < len(self._points) and not (index == 1 and self._has_lead_in)
            point = self._points[index] if is_between else before
            return Point(time_ns, point.positions, point.velocities if point.velocities.size else still, still)
        after = self._points[index]
        seconds, duration = (time_ns - before.time_ns) / 1e9, (after.time_ns - before.time_ns) / 1e9
        shared = min(len(before.derivatives), len(after.derivatives))
        if shared == 1:  # Importing SciPy for a straight line would stall a sim in real time.
            share, velocities = seconds / duration, (after.positions - before.positions) / duration
            return Point(time_ns, before.positions * (1 - share) + after.positions * share, velocities, still)
        from scipy.interpolate import BPoly

        curve = BPoly.from_derivatives([0.0, duration], [before.derivatives[:shared], after.derivatives[:shared]])
        return Point(time_ns, curve(seconds), curve(seconds, 1), curve(seconds, 2))


class Follower:
    """Follows one joint trajectory from the state `start`.

    A joint that the trajectory does not name stays at its position in `held`.
    """

    def __init__(
        self, trajectory: Trajectory, tolerances: Tolerances, spec: TrajectorySpec, start: Point, held: Values
    ) -> None:
        self._spec, self._tolerances, joints = spec, tolerances, spec.joints
        columns, origin_ns = [joints.index(name) for name in trajectory.names], trajectory.start_ns or start.time_ns

        def widened(values: Values, others: Values) -> Values:
            if not values.size:
                return values
            full = others.copy()
            full[columns] = values
            return full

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
        start = replace(start, positions=widened(start.positions[columns], held))
        self._path, self._began_ns = Path(start, points, spec.interpolation_method != "none"), start.time_ns

    def advance(self, measured: Point, period_ns: int) -> Progress:
        """Return the joint targets for the next sim step, and check the trajectory's tolerances.

        `measured` gives the joints' state and the time at the start of that step.
        """
        now_ns, end_ns = measured.time_ns, self._path.end_ns
        desired, target = self._path.sample(now_ns), self._path.sample(now_ns + period_ns)
        errors = np.abs([desired.positions - measured.positions, desired.velocities - measured.velocities])
        if not self._spec.checks_velocity:
            errors[1] = 0
        in_progress = Progress(target.positions, desired, target_velocities=target.velocities)
        if now_ns == self._began_ns:  # The trajectory has had no effect yet, so there is no error to check.
            return in_progress
        if now_ns < end_ns:
            if reason := self._violation(errors, self._tolerances.path):
                return Progress(measured.positions, desired, Code.PATH_TOLERANCE_VIOLATED, reason)
            return in_progress
        reason, timeout_ns = self._violation(errors, self._tolerances.goal), self._tolerances.timeout_ns
        if not (reason or timeout_ns):
            return Progress(target.positions, desired, Code.SUCCESSFUL, "Goal successfully reached!")
        if 0 < ((self._tolerances.goal_time_ns if reason else 0) or timeout_ns) < now_ns - end_ns:
            return Progress(measured.positions, desired, Code.GOAL_TOLERANCE_VIOLATED, reason)
        return in_progress

    def _violation(self, errors: Values, limits: Values) -> str:
        beyond = np.argwhere((limits > 0) & (errors > limits))
        if not beyond.size:
            return ""
        row, column = beyond[0]
        what = f"{('position', 'velocity')[row]} of {self._spec.joints[column]}"
        return f"The {what} is off by {errors[row, column]:.4g}, with a tolerance of {limits[row, column]:g}"
