"""The sim as an ordinary ROS robot."""

import signal
import sys

import cv2
import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from example_nodes import EXTERNAL, example
from geometry_msgs.msg import PoseStamped, TwistStamped
from harness import ARM, ROOT, command, essence, fresh_namespace, journaled, lone_sim, run, start
from probe import Probe
from ros_messages import pixels, project
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, JointState, Joy
from std_msgs.msg import Float64, Float64MultiArray, String
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from lerobot_sim_ros.core.episode.messages import nanoseconds
from lerobot_sim_ros.ros.node import EPISODE, OBSERVATION, latched

VIEWER = """
import sys, rclpy
from sensor_msgs.msg import Image
from std_msgs.msg import Float64MultiArray
rclpy.init()
node = rclpy.create_node("viewer", namespace=sys.argv[1])
node.create_subscription(Image, "image/image_raw", lambda _: print("frame", flush=True), 10)
node.create_subscription(Float64MultiArray, "state", lambda _: None, 10)
rclpy.spin(node)
"""


def test_a_node_on_standard_messages_gets_the_same_episodes_whoever_watches(on_our_messages, tmp_path):
    assert "lerobot" not in (ROOT / "examples/standard_node.py").read_text()
    namespace = fresh_namespace()
    process = start(*EXTERNAL, f"--namespace={namespace}", f"--output_dir={tmp_path}")
    with Probe(namespace) as probe:
        steps = probe.collect(OBSERVATION)
        probe.until(lambda: steps)
        node = example("standard_node.py", namespace)  # The node has missed step 0, so the sim sends that step again.
        probe.until(lambda: steps[-1].step > 3)
        # This stands for a long inference, during which a viewer subscribes to the same topic.
        node.signal(signal.SIGSTOP)
        states = probe.collect("state", Float64MultiArray)
        probe.ros.linger(1.2)
        node.signal(signal.SIGCONT)
        probe.until(lambda: states)
    process.wait()
    assert essence(tmp_path) == essence(on_our_messages)


def test_a_viewer_that_attaches_stalls_and_dies_changes_nothing(pusht_run, tmp_path):
    flags, undisturbed = pusht_run
    namespace = fresh_namespace()
    process = start("eval", *flags, "--workers=1", f"--namespace={namespace}", f"--output_dir={tmp_path}")
    process.until(lambda: journaled(tmp_path))
    (policy,) = process.nodes("policy")
    policy.suspend()  # Otherwise the run would be over before the viewers are up.
    viewers = [command(sys.executable, "-c", VIEWER, namespace) for _ in range(2)]
    process.until(lambda: all("frame" in viewer.output for viewer in viewers))
    policy.resume()
    viewers[0].signal(signal.SIGSTOP)
    viewers[1].signal(signal.SIGKILL)
    assert "again" not in process.wait()
    viewers[0].signal(signal.SIGKILL)
    assert essence(tmp_path) == essence(undisturbed)


def test_two_nodes_commanding_one_sim_are_named(tmp_path):
    namespace = fresh_namespace()
    for name in ("left", "right"):
        example("standard_node.py", namespace, "-r", f"__node:={name}")
    flags = [*EXTERNAL, "--eval.n_episodes=500", f"--namespace={namespace}", f"--output_dir={tmp_path}"]
    assert f"{namespace}/left and {namespace}/right" in run(*flags, code=1)


def test_a_joint_robot():
    with lone_sim(*ARM, "--privileged=true") as namespace, Probe(namespace) as probe:
        kinds = {"front/image_raw": Image, "front/image_raw/compressed": CompressedImage, "joint_states": JointState}
        kinds |= {"front/camera_info": CameraInfo, "front/pose": PoseStamped, "wrist/image_raw": Image}
        steps, ends = probe.collect(OBSERVATION), probe.collect(EPISODE)
        clock, diagnostics = probe.collect("/clock", Clock), probe.collect("/diagnostics", DiagnosticArray)
        trajectories = probe.publisher("joint_trajectory", JointTrajectory)
        assert probe.trigger("next_episode").success
        probe.until(lambda: steps)
        # These subscriptions are late, so the sim sends step 0 again.
        got = {topic: probe.collect(topic, kind) for topic, kind in kinds.items()}
        task = probe.collect("task", String, latched())
        probe.until(lambda: task and all(got.values()))
        image, jpeg, joints, info, pose, _ = (messages[0] for messages in got.values())
        assert task[0].data == "Touch the red ball." and joints.name == ["yaw", "shoulder", "elbow"]
        frames = [message.header.frame_id for message in (image, info, steps[0].images[0].image, pose)]
        # The frames have the same names as in /tf.
        assert frames == [*[f"{namespace[1:]}/front_optical_frame"] * 3, f"{namespace[1:]}/world"]
        assert (
            np.abs(cv2.imdecode(np.frombuffer(jpeg.data, np.uint8), 1)[..., ::-1] - pixels(image).astype(int)).mean()
            < 4
        )

        ball = next(np.array(v.values[3:]) for v in steps[0].vectors if v.name == "privileged.state")
        red, green, _ = np.moveaxis(pixels(image).astype(int), 2, 0)
        rows, cols = np.nonzero(red > 2 * green + 20)
        assert project(ball, pose, info) == pytest.approx((cols.mean(), rows.mean()), abs=0.5)

        def send(stamp, **targets):
            message = JointTrajectory(
                joint_names=list(targets), points=[JointTrajectoryPoint(positions=targets.values())]
            )
            message.header.stamp = stamp
            trajectories.publish(message)

        send(joints.header.stamp, elbow=-1.0, yaw=0.5)
        send(joints.header.stamp, elbow=-2.0)  # The same stamp is now outdated.
        probe.until(lambda: all(len(messages) == 2 for messages in got.values()) and steps[-1].step == 1)
        # Joints go by name, and the shoulder holds its position.
        assert steps[-1].action.tolist() == pytest.approx([0.5, 1.4, -1.0])
        assert {nanoseconds(messages[1].header.stamp) for messages in got.values()} == {
            nanoseconds(steps[-1].header.stamp)
        }
        probe.until(
            lambda: any((v.key, v.value) == ("dropped_actions", "1") for d in diagnostics for v in d.status[0].values)
        )
        send(steps[-1].header.stamp, knee=1.0)
        probe.until(lambda: ends)
        assert "Unknown joint 'knee'" in ends[0].error
        # Sensors are published once a step, although observations are repeated.
        assert all(len(messages) == 2 for messages in got.values())
        probe.trigger("next_episode")
        probe.until(lambda: nanoseconds(clock[-1].clock) == 150_000_000)
        times = [nanoseconds(message.clock) for message in clock]
        assert times == sorted(times)


def test_an_end_effector_robot():
    with (
        lone_sim("--env.type=metaworld", "--env.task=reach-v3", "--privileged=true") as namespace,
        Probe(namespace) as probe,
    ):
        steps, poses = probe.collect(OBSERVATION), probe.collect("eef_pose", PoseStamped)
        kinds = {"image/image_raw": Image, "image/pose": PoseStamped, "image/camera_info": CameraInfo}
        camera = [probe.collect(topic, kind) for topic, kind in kinds.items()]
        twists, gripper = probe.publisher("twist", TwistStamped), probe.publisher("gripper", Float64)
        joystick = probe.publisher("joy", Joy)
        probe.trigger("next_episode")
        probe.until(lambda: poses and steps and all(camera))
        vectors = {vector.name: np.array(vector.values) for vector in steps[0].vectors}
        assert poses[0].pose.position.y == vectors["observation.state"][1]
        image, pose, info = (messages[0] for messages in camera)  # lerobot turns this camera by 180 degrees.
        u, v = project(vectors["privileged.state"][4:7], pose, info)
        red, green, _ = pixels(image)[round(v), round(u)].astype(int)
        assert red > 2 * green  # The puck is red.

        twist = TwistStamped(header=poses[0].header)
        twist.twist.linear.x, twist.twist.linear.z = 0.25, -0.5
        gripper.publish(Float64(data=1.0))
        twists.publish(twist)
        probe.until(lambda: steps[-1].step == 1)
        assert steps[-1].action.tolist() == [0.25, 0, -0.5, 1]
        probe.trigger("next_episode")
        joystick.publish(Joy(axes=[1.0, 0.5, 0, 0, 0], buttons=[0, 1]))
        probe.until(lambda: steps[-1].key.episode_index == 1 and steps[-1].step == 1)
        assert steps[-1].action.tolist() == [-1, 0.5, 0, -1]
