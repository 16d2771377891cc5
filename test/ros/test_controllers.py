"""A profile's controllers, as clients of ros2_control and MoveIt Servo use them, and the guards around a profile."""

import json

import harness
import numpy as np
import pytest
from action_msgs.msg import GoalStatus
from control_msgs.action import FollowJointTrajectory, GripperCommand, ParallelGripperCommand
from control_msgs.msg import JointTolerance, JointTrajectoryControllerState
from controller_clients import Goal, here, robot, trajectory
from geometry_msgs.msg import PoseStamped, TwistStamped
from harness import ARM, PUSHT, fresh_namespace, lone_sim, run, start
from probe import Probe
from rclpy.action import ActionClient, ActionServer
from rclpy.qos import qos_profile_sensor_data
from robot_setup import PROFILE, profile_flag
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CompressedImage, Image, JointState
from std_msgs.msg import Float64MultiArray, String
from trajectory_msgs.msg import JointTrajectory

from lerobot_sim_ros.core.episode.messages import nanoseconds
from lerobot_sim_ros.ros.node import OBSERVATION, Topic, latched

LEFT_ARM = [f"left_{x}" for x in ("waist", "shoulder", "elbow", "forearm_roll", "wrist_angle", "wrist_rotate")]


def gripping(position):
    goal = GripperCommand.Goal()
    goal.command.position = position
    return goal


def test_goals_move_aloha_through_its_shipped_profile():
    with robot("--env.type=aloha", "--robot_profile=aloha") as probe:
        joints = probe.collect("/joint_states", JointState, qos_profile_sensor_data)
        states = probe.collect("/left_arm_controller/controller_state", JointTrajectoryControllerState)
        arm = ActionClient(probe.node, FollowJointTrajectory, "/left_arm_controller/follow_joint_trajectory")
        hand = ActionClient(probe.node, GripperCommand, "/right_gripper_controller/gripper_cmd")
        probe.trigger("next_episode")
        probe.until(lambda: joints)
        home = list(joints[0].position)

        def follow(*waists, **options):
            points = [(seconds, [waist, *home[1:6]]) for seconds, waist in waists]
            return Goal(probe, arm, FollowJointTrajectory.Goal(trajectory=trajectory(LEFT_ARM, *points), **options))

        there = [JointTolerance(name="left_waist", position=0.002)]
        swing, grip = follow((0.2, 0.1), (0.4, -0.2), goal_tolerance=there), Goal(probe, hand, gripping(0.05))
        (swung, arm_result), (gripped, hand_result) = swing.end(), grip.end()
        assert swung == gripped == GoalStatus.STATUS_SUCCEEDED and arm_result.error_code == 0
        assert hand_result.reached_goal and len(grip.feedback) > 1
        assert [x.desired.positions[0] for x in swing.feedback[:21:5]] == pytest.approx(
            [0, 0.05, 0.1, -0.05, -0.2], abs=1e-3
        )
        assert min(message.velocity[0] for message in joints) < -1
        now = dict(zip(joints[-1].name, joints[-1].position, strict=True))
        assert (now["left_waist"], now["right_finger"]) == pytest.approx((-0.2, 0.05), abs=0.004)
        assert now["right_waist"] == pytest.approx(home[7], abs=1e-3) and states[-1].joint_names == LEFT_ARM

        assert not follow((0.2, 0.0), (0.2, 0.1)).handle.accepted
        replaced, cancelled = follow((100, 1.0)), follow((20, 1.8))
        status, result = replaced.end()
        assert (status, result.error_code) == (GoalStatus.STATUS_ABORTED, -1)
        probe.until(lambda: len(cancelled.feedback) > 5)
        cancelled.handle.cancel_goal_async()
        assert cancelled.end()[0] == GoalStatus.STATUS_CANCELED
        seen = len(states)
        probe.until(lambda: len(states) > seen + 5)
        assert states[-1].output.positions == states[-3].output.positions

        status, result = follow((0.1, -1.0), path_tolerance=[JointTolerance(name="left_waist", position=0.01)]).end()
        assert (status, result.error_code) == (GoalStatus.STATUS_ABORTED, -4) and "left_waist" in result.error_string
        unfinished = follow((100, 0.0))
        probe.trigger("end_episode")
        assert unfinished.end()[1].error_string == "The episode is over."


def test_a_twist_and_a_gripper_move_an_end_effector():
    with robot("--env.type=metaworld", "--env.task=reach-v3", "--robot_profile=metaworld") as probe:
        poses, steps = probe.collect("/current_pose", PoseStamped), probe.collect(OBSERVATION)
        clock = probe.collect("/clock", Clock)
        twists = probe.publisher("/servo_node/delta_twist_cmds", TwistStamped)
        hand = ActionClient(probe.node, GripperCommand, "/gripper_controller/gripper_cmd")
        probe.trigger("next_episode")
        probe.until(lambda: clock and steps)
        grip, stamp = Goal(probe, hand, gripping(0.03)), clock[0].clock
        for step in range(1, 61):
            twist = TwistStamped()
            # The last twists keep an old stamp, and so become stale.
            twist.header.stamp = stamp = clock[-1].clock if step <= 40 else stamp
            twist.header.frame_id = "base_link" if step > 1 else ""
            twist.twist.linear.z, ticks = 0.2, len(clock)
            twists.publish(twist)
            probe.until(lambda step=step, ticks=ticks: steps[-1].step == step and len(clock) > ticks)
        assert [step.action[2] for step in steps if step.step] == [0, *[0.25] * 46, *[0] * 13]
        assert all(cause in harness.running[-1].output for cause in ("no frame_id", "drop it as stale"))
        assert (poses[40].pose.position.z - poses[30].pose.position.z) * 8 == pytest.approx(0.2, rel=0.05)
        assert steps[-1].action[3] == 1 and grip.end()[1].reached_goal


def test_real_time_has_a_clock_and_cameras_have_their_rates(tmp_path):
    cameras = {"front": {"topics": "/front/image_raw", "hz": 5}, "wrist": "/wrist/rgb/compressed"}
    controllers = {
        "arm": {"type": "forward", "joints": ["shoulder", "waist"]},
        "hand": {"type": "parallel_gripper", "joints": "finger", "stall_timeout": 0.2},
    }
    profile = profile_flag(tmp_path, cameras=cameras, controllers=controllers, reset_service=None)
    with robot(*ARM, profile, "--sim.mode=realtime", "--sim.speed=0.5") as probe:
        front, wrist = probe.collect("/front/image_raw", Image), probe.collect("/wrist/rgb/compressed", CompressedImage)
        steps, clock = probe.collect(OBSERVATION), probe.collect("/clock", Clock)
        commands = probe.ros.publisher(Topic("/arm/commands", Float64MultiArray, qos_profile_sensor_data))
        hand = ActionClient(probe.node, ParallelGripperCommand, "/hand/gripper_cmd")
        probe.until(lambda: hand.server_is_ready() and commands.get_subscription_count())
        probe.ros.linger(0.3)
        probe.trigger("next_episode")
        starts = probe.collect("episode_start", String, latched())
        commands.publish(Float64MultiArray(data=[1.0, -0.5]))
        # This position is beyond the finger's limit.
        goal = ParallelGripperCommand.Goal(command=JointState(name=["any"], position=[1.0]))
        status, result = Goal(probe, hand, goal).end()
        assert status == GoalStatus.STATUS_ABORTED and result.stalled and not result.reached_goal
        probe.until(lambda: starts and len(wrist) > 12)
        assert steps[-1].action[:2].tolist() == [-0.5, 1.0] and json.loads(starts[0].data)["seed"] == 1000
        assert set(np.diff([nanoseconds(x.header.stamp) for x in front])) == {200_000_000}
        assert set(np.diff([nanoseconds(x.header.stamp) for x in wrist])) == {50_000_000}
        assert [len(step.images) for step in steps if 3 < step.step < 9] == [2, 1, 1, 1, 2]
        assert front[0].header.frame_id == f"{probe.ros.namespace[1:]}/front_optical_frame"
        times = [nanoseconds(message.clock) for message in clock]
        assert times == sorted(times) and len(set(times)) > 2 * len(wrist)


def test_a_domain_has_one_clock():
    with lone_sim(*PUSHT), lone_sim(*PUSHT) as second, Probe(second) as probe:
        probe.until(
            lambda: probe.node.count_publishers(f"{second}/description") and probe.node.count_publishers("/clock")
        )
        probe.ros.linger(0.5)
        assert probe.node.count_publishers("/clock") == 1
        output = start("sim", *PUSHT, "--sim.command_hz=10", f"--namespace={fresh_namespace()}").wait(2)
        assert "Another sim publishes /clock" in output


def test_a_real_robot_in_the_domain_is_refused_and_one_that_appears_stops_the_sim(tmp_path):
    flags = ["sim", *ARM, profile_flag(tmp_path), here()]
    with Probe("/", "driver") as probe:
        publisher = probe.ros.publisher(Topic(PROFILE["joint_states"], JointState))
        refused = start(*flags).wait(2)
        assert "/driver publishes /robot/joint_states" in refused and "is up" not in refused
        probe.node.destroy_publisher(publisher)
        process = start(*flags)
        process.until(lambda: "is up" in process.output)
        server = ActionServer(probe.node, GripperCommand, "/hand/gripper_cmd", lambda _: None)
        assert "/driver serves /hand/gripper_cmd" in process.wait(2, timeout=10)
        server.destroy()
        probe.collect("/arm/joint_trajectory", JointTrajectory)
        assert "--allow=command_listener" in start(*flags).wait(2)


def test_wrong_types_and_qos_are_named(tmp_path):
    namespace = fresh_namespace()
    sim = start("sim", *ARM, profile_flag(tmp_path), here(), f"--namespace={namespace}")
    with Probe(namespace, "node") as probe:
        probe.trigger("next_episode")
        sim.until(lambda: "subscribes to the sim's sensors" in sim.output and "commands the sim on /arm/" in sim.output)
        probe.collect("/camera/image_raw", CompressedImage)
        probe.collect("/robot/joint_states", JointState, latched())
        probe.ros.publisher(Topic("/arm_controller/joint_trajectory", JointTrajectory))
        ActionClient(probe.node, GripperCommand, "/hand/gripper_action")
        expected = [
            "subscribes to /camera/image_raw as sensor_msgs/msg/CompressedImage, but the sim has sensor_msgs/msg/Image",
            "subscribes to /robot/joint_states with a QoS that does not fit the sim's: Volatile publisher",
            "publishes /arm_controller/joint_trajectory, but the sim has /arm/joint_trajectory.",
            "is a client of /hand/gripper_action, but the sim has /hand/gripper_cmd.",
        ]
        sim.until(lambda: all(f"{namespace}/node {line}" in sim.output for line in expected), timeout=20)


def test_the_refusal_comes_before_the_command_runs_and_lists_what_there_is(tmp_path):
    flags = [profile_flag(tmp_path, joints={"jaw": "waist"}), f"--agent_command=touch {tmp_path}/ran"]
    output = run("eval", *ARM, *flags, f"--output_dir={tmp_path / 'out'}", code=2)
    assert "Did you mean yaw?" in output and "Its joints: yaw, shoulder, elbow\nIts cameras: front, wrist" in output
    assert [path.name for path in tmp_path.iterdir()] == ["robot.yaml"]
