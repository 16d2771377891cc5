"""This node is written as for a real robot, with a timer, best-effort sensors and ros2_control's controllers.

It knows nothing of the package that scores it. Each command depends on the image, the joints and its count of ticks.
"""

import argparse
import sys
import threading
import time
import zlib

import numpy as np
import rclpy
from control_msgs.action import GripperCommand
from rclpy.action import ActionClient
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.executors import MultiThreadedExecutor, SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image, JointState
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint


def policy(pixels, positions, count):
    """Return a target for each joint, in the robot's units. The last target is the finger's."""
    noise = np.random.default_rng([zlib.crc32(pixels), count]).uniform(-1, 1, len(positions))
    return np.array(positions) + noise * [*[0.05] * (len(positions) - 1), 0.005]


def compute(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


def relay():
    """Return a node that passes images on after a delay, as an image pipeline does."""
    node = Node("rectify")
    publisher = node.create_publisher(Image, "/camera/image_rect", qos_profile_sensor_data)

    def pass_on(image):
        time.sleep(0.05)
        publisher.publish(image)

    node.create_subscription(Image, "/camera/image_raw", pass_on, qos_profile_sensor_data)
    return node


class Deployment(Node):
    def __init__(self, options):
        super().__init__("deployment")
        self.options, self.count, self.image, self.joints = options, 0, None, None
        self.names = self.declare_parameter("arm_joints", options.joints.split(",")).value
        images = MutuallyExclusiveCallbackGroup() if options.threads else None
        self.create_subscription(Image, options.camera, self.on_image, qos_profile_sensor_data, callback_group=images)
        self.create_subscription(JointState, "/robot/joint_states", self.on_joints, qos_profile_sensor_data)
        qos = qos_profile_sensor_data if options.best_effort else 10
        self.arm = self.create_publisher(JointTrajectory, "/arm/joint_trajectory", qos)
        self.hand = ActionClient(self, GripperCommand, options.hand)
        self.create_service(Trigger, "/deployment/reset", self.on_reset)
        if not options.act_on:
            self.create_timer(1 / options.hz, self.on_timer)
        self.ticks_to_ignore = options.ignore

    def on_image(self, image):
        compute(self.options.decode_s)
        self.image = image
        if self.options.act_on == "image":
            self.on_timer()

    def on_joints(self, joints):
        if set(self.names) <= set(joints.name):
            self.joints = joints
            if self.options.act_on == "joints":
                self.on_timer()
        else:
            self.get_logger().warning("Some joints are missing")

    def on_reset(self, _, response):
        self.count, self.image, self.joints, response.success = 0, None, None, True
        return response

    def on_timer(self):
        if self.image is None or self.joints is None:
            return
        if self.ticks_to_ignore:
            self.ticks_to_ignore -= 1
            return
        if self.count == self.options.die_at:
            sys.exit("The model is out of memory")
        positions = [self.joints.position[self.joints.name.index(name)] for name in self.names]
        targets = policy(self.image.data, positions, self.count)
        self.count += 1
        if self.options.first_in_thread and self.count == 1:
            threading.Timer(self.options.first_in_thread, self.send, [targets]).start()
            return
        time.sleep(self.options.sleep)
        self.send(targets)

    def send(self, targets):
        point = JointTrajectoryPoint(positions=targets[:-1].tolist())
        self.arm.publish(JointTrajectory(joint_names=self.names[:-1], points=[point]))
        goal = GripperCommand.Goal()
        goal.command.position = targets[-1]
        self.hand.send_goal_async(goal)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--joints", default="waist,shoulder,finger")
    parser.add_argument("--camera", default="/camera/image_raw")
    parser.add_argument("--hand", default="/hand/gripper_cmd")
    parser.add_argument("--act_on", choices=["image", "joints"])
    parser.add_argument("--decode_s", type=float, default=0)
    parser.add_argument("--relay", action="store_true")
    parser.add_argument("--hz", type=float, default=20)
    parser.add_argument("--sleep", type=float, default=0)
    parser.add_argument("--ignore", type=int, default=0)
    parser.add_argument("--die_at", type=int)
    parser.add_argument("--first_in_thread", type=float, default=0)
    parser.add_argument("--best_effort", action="store_true")
    parser.add_argument("--threads", action="store_true")
    options, _ = parser.parse_known_args()
    rclpy.init()
    node = relay() if options.relay else Deployment(options)
    rclpy.spin(node, MultiThreadedExecutor(4) if options.threads else SingleThreadedExecutor())
