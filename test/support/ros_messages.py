"""Builds and reads the standard ROS messages that several tests use."""

import numpy as np
from geometry_msgs.msg import Pose, PoseStamped
from scipy.spatial.transform import Rotation


def pixels(image):
    assert image.encoding == "rgb8" and image.step == 3 * image.width
    return np.frombuffer(image.data, np.uint8).reshape(image.height, image.width, 3)


def project(point, pose, info):
    where, turn = pose.pose.position, pose.pose.orientation
    in_camera = (
        Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).inv().apply(point - np.array([where.x, where.y, where.z]))
    )
    u, v, depth = info.p.reshape(3, 4) @ [*in_camera, 1]
    assert depth > 0
    return u / depth, v / depth


def by_frame(message):
    return {transform.child_frame_id: transform.transform for transform in message.transforms}


def as_pose(transform):
    pose = Pose(orientation=transform.rotation)
    pose.position.x, pose.position.y, pose.position.z = (getattr(transform.translation, axis) for axis in "xyz")
    return PoseStamped(pose=pose)


def numbers(pose):
    return [getattr(pose.position, axis) for axis in "xyz"], [getattr(pose.orientation, axis) for axis in "xyzw"]
