"""Starts a sim with a robot profile, and sends goals to its controllers."""

import os
from contextlib import contextmanager

from harness import lone_sim
from probe import Probe
from rclpy.duration import Duration
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint


def here():
    """Return the flag that keeps a sim with a robot profile in the ROS domain of this test."""
    return f"--ros_domain_id={os.environ['ROS_DOMAIN_ID']}"


@contextmanager
def robot(*flags):
    with lone_sim(*flags, here()) as namespace, Probe(namespace) as probe:
        yield probe


def trajectory(names, *points):
    """Return a JointTrajectory. Each point is a pair of its time in seconds and its positions."""
    waypoints = [JointTrajectoryPoint(positions=x, time_from_start=Duration(seconds=t).to_msg()) for t, x in points]
    return JointTrajectory(joint_names=names, points=waypoints)


class Goal:
    def __init__(self, probe, client, goal):
        self._probe, self.feedback = probe, []
        probe.until(client.server_is_ready)
        sent = client.send_goal_async(goal, feedback_callback=lambda message: self.feedback.append(message.feedback))
        probe.until(sent.done)
        self.handle = sent.result()
        self._result = self.handle.accepted and self.handle.get_result_async()

    def end(self):
        self._probe.until(self._result.done)
        return self._result.result().status, self._result.result().result
