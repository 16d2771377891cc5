"""Emulates ros2_control's joint trajectory controller: its command topic, its action and its state topic."""

from collections.abc import Sequence
from dataclasses import replace
from typing import override

import numpy as np
from control_msgs.action import FollowJointTrajectory
from control_msgs.msg import JointTolerance, JointTrajectoryControllerState
from std_msgs.msg import Header
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from ...core.episode.messages import nanoseconds
from ...core.episode.records import Floats
from ...core.errors import RunError
from ...robot.model import Robot, Values
from ...robot.profile import TrajectorySpec
from ...robot.trajectory import Code, Follower, Point, Tolerances, Trajectory, check, default_tolerances
from ..convert import stamp
from ..node import RosNode, Topic
from .base import Controller, Inbox
from .goals import GoalServer

NOTHING = np.zeros(0)
ERASED = -1.0  # As a tolerance in a goal, this value turns the check off.


class TrajectoryController(Controller):
    """Follows joint trajectories from a topic or an action goal. A new trajectory replaces the previous one."""

    def __init__(self, node: RosNode, robot: Robot, inbox: Inbox, name: str, spec: TrajectorySpec) -> None:
        super().__init__(node, robot, inbox, name, spec)
        self._spec, self._defaults = spec, default_tolerances(spec)
        self._next: tuple[Trajectory, Tolerances] | None = None
        self._follower: Follower | None = None
        self._stop_where_it_is = False
        self._commanded_velocities = np.zeros(len(spec.joints))
        # Only a trajectory from the topic can time out, since a goal that succeeds makes the controller hold.
        timeout_ns = round(spec.cmd_timeout * 1e9) if spec.cmd_timeout > spec.goal_time else 0
        for_topic = replace(self._defaults, timeout_ns=timeout_ns)
        self._states = node.publisher(Topic(f"{name}/controller_state", JointTrajectoryControllerState))
        self._listen(spec.topic, JointTrajectory, lambda message: self._take(message, for_topic))
        self._server = GoalServer(
            node, FollowJointTrajectory, self.action, lambda goal: self._take_goal(self._on_goal, goal), self._on_cancel
        )

    @property
    @override
    def has_goal(self) -> bool:
        return self._server.is_active

    @override
    def update(self, now_ns: int, action: Floats) -> bool:
        robot, joints = self._robot, self._joints
        measured, held = (
            Point(now_ns, robot.positions(joints), robot.velocities(joints), NOTHING),
            robot.last_targets(joints),
        )
        if self._stop_where_it_is:
            held = measured.positions
        if self._next:
            commanded = Point(now_ns, held, self._commanded_velocities, NOTHING)
            start = commanded if self._spec.interpolate_from_desired_state else measured
            self._follower, self._next = Follower(*self._next, self._spec, start, held), None
        self._commanded_velocities = np.zeros(len(joints))
        if self._follower is None:
            stops, self._stop_where_it_is = self._stop_where_it_is, False
            if stops:
                robot.set_targets(action, joints, held)
            self._report(Point(now_ns, held, np.zeros(len(joints)), NOTHING), measured, held)
            return stops
        progress, self._stop_where_it_is = self._follower.advance(measured, self._period_ns), False
        robot.set_targets(action, joints, progress.targets)
        self._report(progress.desired, measured, progress.targets)
        if progress.code and progress.reason:
            self._inbox.note_abort(self, progress.code.name)
        if progress.code is not None:
            self._finish(progress.code, progress.reason)
        elif progress.target_velocities.size:
            self._commanded_velocities = progress.target_velocities
        return True

    @override
    def clear(self) -> None:
        self._finish(Code.INVALID_GOAL, "The episode is over.")
        self._stop_where_it_is, self._commanded_velocities = False, np.zeros(len(self._joints))

    def _finish(self, code: Code, reason: str, cancelled: bool = False) -> None:
        result = FollowJointTrajectory.Result(error_code=int(code), error_string=reason)
        self._server.finish(result, succeeded=code is Code.SUCCESSFUL and not cancelled)
        self._next = self._follower = None

    def _take(self, message: JointTrajectory, tolerances: Tolerances) -> None:
        if any(point.effort for point in message.points) and "effort" not in self._spec.command_interfaces:
            raise RunError("The trajectory has efforts, but the controller's command_interfaces do not include effort")
        points = [
            Point(nanoseconds(x.time_from_start), *map(np.array, (x.positions, x.velocities, x.accelerations)))
            for x in message.points
        ]
        trajectory = Trajectory(tuple(message.joint_names), points)
        check(trajectory, self._spec)
        if stamp_ns := nanoseconds(message.header.stamp):
            trajectory = replace(trajectory, start_ns=self._inbox.sim_time(stamp_ns, self._received_ns))
            if self._inbox.is_over(trajectory.start_ns, points[-1].time_ns):
                raise RunError(
                    "The trajectory ends in the past when it arrives, so ros2_control would reject it. Leave its "
                    "stamp at 0, which means that it starts now, or give its last point a later time_from_start"
                )
        self._finish(Code.INVALID_GOAL, "A new trajectory has replaced this one.")
        self._next = trajectory, tolerances

    def _on_goal(self, goal: FollowJointTrajectory.Goal) -> None:
        self._take(goal.trajectory, self._tolerances_of(goal))

    def _tolerances_of(self, goal: FollowJointTrajectory.Goal) -> Tolerances:
        """Return the tolerances for a goal, with the controller's defaults where the goal gives none.

        As in ros2_control, all defaults are used if any tolerance is illegal or names an unknown joint.
        """
        given, time_ns = [*goal.path_tolerance, *goal.goal_tolerance], nanoseconds(goal.goal_time_tolerance)
        values = [time_ns / 1e9, *(value for x in given for value in (x.position, x.velocity, x.acceleration))]
        if any(x.name not in self._spec.joints for x in given) or any(0 > value != ERASED for value in values):
            return self._defaults
        return Tolerances(
            self._limits(goal.path_tolerance, self._defaults.path),
            self._limits(goal.goal_tolerance, self._defaults.goal),
            max(0, time_ns or self._defaults.goal_time_ns),
        )

    def _limits(self, given: Sequence[JointTolerance], defaults: Values) -> Values:
        """Return the default tolerances, overridden by those that a goal gives. A given 0 keeps the default."""
        limits = defaults.copy()
        for tolerance in given:
            column = self._spec.joints.index(tolerance.name)
            for row, limit in enumerate((tolerance.position, tolerance.velocity)):
                limits[row, column] = limit or defaults[row, column]
        return limits

    def _on_cancel(self) -> None:
        self._finish(Code.SUCCESSFUL, "", cancelled=True)
        self._stop_where_it_is = True

    def _report(self, desired: Point, measured: Point, targets: Values) -> None:
        is_watched = self._states.get_subscription_count()
        if not (is_watched or self.has_goal):
            return
        wanted, actual = _point(desired.positions, desired.velocities), _point(measured.positions, measured.velocities)
        error = _point(desired.positions - measured.positions, desired.velocities - measured.velocities)
        common = {"header": Header(stamp=stamp(measured.time_ns)), "joint_names": self._spec.joints, "error": error}
        if self.has_goal:
            self._server.report(FollowJointTrajectory.Feedback(desired=wanted, actual=actual, **common))
        if is_watched:
            output = _point(targets, NOTHING)
            self._states.publish(
                JointTrajectoryControllerState(reference=wanted, feedback=actual, output=output, **common)
            )


def _point(positions: Values, velocities: Values) -> JointTrajectoryPoint:
    return JointTrajectoryPoint(positions=positions.tolist(), velocities=velocities.tolist())
