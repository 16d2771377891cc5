"""Which commands a profile's controllers follow, on a real sim that takes one tick at a time."""

import sys

import pytest
from control_msgs.action import FollowJointTrajectory
from control_msgs.msg import JointTolerance
from controller_clients import Goal, robot, trajectory
from harness import PUSHT, episodes, journaled, run
from rclpy.action import ActionClient
from robot_setup import profile_flag
from trajectory_msgs.msg import MultiDOFJointTrajectory, MultiDOFJointTrajectoryPoint

from lerobot_sim_ros.ros.node import EPISODE

PROFILE = {"joints": {"agent.x": "x", "agent.y": "y"}}
ARM = {"type": "joint_trajectory", "joints": ["x", "y"]}
NODE = """
import sys, rclpy
from builtin_interfaces.msg import Duration
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

def tick():
    point = JointTrajectoryPoint(positions=[480.0, 30.0], time_from_start=Duration(nanosec=int(sys.argv[1]) * 10**6))
    message = JointTrajectory(joint_names=["x", "y"], points=[point])
    message.header.stamp = node.get_clock().now().to_msg()
    commands.publish(message)

rclpy.init()
node = rclpy.create_node("policy")
node.create_subscription(JointTrajectory, "/policy/joint_commands", lambda _: None, 1)
commands = node.create_publisher(JointTrajectory, "/policy/joint_commands", 10)
node.create_timer(0.1, tick)
rclpy.spin(node)
"""


def flags(folder, duration_ms):
    (folder / "node.py").write_text(NODE)
    arm = {**ARM, "topic": "/policy/joint_commands", "interpolate_from_desired_state": True}
    node = f"--agent_command={sys.executable} {folder / 'node.py'} {duration_ms} --ros-args -p use_sim_time:=true"
    short = ["--eval.n_episodes=1", "--eval.max_episode_steps=6", "--allow=untested_timing", f"--output_dir={folder}"]
    return ["eval", *PUSHT, *short, node, profile_flag(folder, PROFILE, controllers={"arm": arm})]


def test_a_node_that_reads_its_own_topic_and_aims_ahead_of_its_last_command(tmp_path):
    run(*flags(tmp_path, 300))
    left = 480 - episodes(tmp_path)[0].actions[::2]
    assert left[1:] / left[:-1] == pytest.approx([2 / 3] * 5, abs=1e-3)


@pytest.mark.parametrize("mode", ["lockstep", "realtime"])
def test_a_trajectory_that_is_over_when_it_arrives_stops_the_run(mode, tmp_path):
    assert "The trajectory ends in the past" in run(
        *flags(tmp_path, 0), f"--sim.mode={mode}", code=1
    ) and not journaled(tmp_path)


def test_the_goals_that_ros2_control_tolerates(tmp_path):
    with robot(*PUSHT, profile_flag(tmp_path, PROFILE, controllers={"arm": ARM})) as probe:
        arm = ActionClient(probe.node, FollowJointTrajectory, "/arm/follow_joint_trajectory")
        probe.trigger("next_episode")
        tight = JointTolerance(name="x", position=1e-6)
        oddities = [
            {"path_tolerance": [tight, JointTolerance(name="z")]},
            {"path_tolerance": [tight, JointTolerance(name="y", velocity=-2.0)]},
            {"multi_dof_trajectory": MultiDOFJointTrajectory(points=[MultiDOFJointTrajectoryPoint()])},
            {"path_tolerance": [tight]},
        ]
        codes = []
        for number, odd in enumerate(oddities):
            aim = trajectory(["x", "y"], (0.3, [100.0 + 300 * (number % 2), 100.0]))
            codes.append(Goal(probe, arm, FollowJointTrajectory.Goal(trajectory=aim, **odd)).end()[1].error_code)
        assert codes == [0, 0, 0, -4]
        ends = probe.collect(EPISODE)
        probe.trigger("end_episode")
        probe.until(lambda: ends)
        assert "/arm aborted a trajectory with PATH_TOLERANCE_VIOLATED" in " ".join(ends[0].caveats)
