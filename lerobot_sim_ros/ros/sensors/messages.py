"""Builds the standard ROS sensor messages for one sim step."""

from collections.abc import Callable, Iterable

import numpy as np
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion
from sensor_msgs.msg import CameraInfo, CompressedImage, JointState
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Float64MultiArray, Header, MultiArrayDimension

from ...core.episode.description import STATE
from ...core.episode.records import Image, Observation
from ...robot.model import Robot
from ...sim.mujoco.calibration import Pinhole
from ..convert import image_message, stamp
from .frames import Frames

JPEG_QUALITY = 95


class Sensors:
    """Builds standard ROS sensor messages from an observation.

    Cameras are identified by their LeRobot feature name. Pass each observation to `robot.observe` first.
    """

    def __init__(self, robot: Robot, calibrate: Callable[[Image], Pinhole | None], frames: Frames) -> None:
        self._robot, self._calibrate, self._frames = robot, calibrate, frames
        self.joints = robot.reported_joints()

    def image(self, feature: str, observation: Observation) -> ImageMessage:
        """Return a camera's frame as an `rgb8` image message."""
        return image_message(self._frames.camera(feature), observation.time_step.images[feature], observation.stamp_ns)

    def compressed(self, feature: str, observation: Observation) -> CompressedImage:
        """Return a camera's frame as a JPEG image message."""
        import cv2

        pixels = cv2.cvtColor(observation.time_step.images[feature], cv2.COLOR_RGB2BGR)
        header = _header(observation, self._frames.camera(feature))
        message = CompressedImage(header=header, format="rgb8; jpeg compressed bgr8")
        message.data.frombytes(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes())
        return message

    def camera_info(self, feature: str, observation: Observation) -> CameraInfo:
        """Return a camera's size and calibration. An unknown calibration is all zeros, which means "uncalibrated"."""
        image = observation.time_step.images[feature]
        info = CameraInfo(
            header=_header(observation, self._frames.camera(feature)), height=len(image), width=image.shape[1]
        )
        if pinhole := self._calibrate(image):
            info.distortion_model, info.d = "plumb_bob", [0.0] * 5
            info.k, info.r = pinhole.intrinsics.ravel(), np.eye(3).ravel()
            info.p = np.column_stack([pinhole.intrinsics, np.zeros(3)]).ravel()
        return info

    def camera_pose(self, feature: str, observation: Observation) -> PoseStamped | None:
        """Return the pose of a camera's optical frame in the world, or None if its calibration is unknown."""
        from scipy.spatial.transform import Rotation

        pinhole = self._calibrate(observation.time_step.images[feature])
        return pinhole and self._pose(observation, pinhole.position, Rotation.from_matrix(pinhole.rotation).as_quat())

    def state(self, observation: Observation) -> Float64MultiArray:
        """Return the `observation.state` vector as a message. The label in `layout.dim` names its components."""
        names = self._robot.description.state_names
        message = Float64MultiArray(data=observation.time_step.vectors[STATE].tolist())
        message.layout.dim = [MultiArrayDimension(label=",".join(names), size=len(names), stride=len(names))]
        return message

    def joint_states(self, observation: Observation) -> JointState:
        """Return the joints' positions and velocities, with the names and units of the robot profile."""
        return JointState(
            header=_header(observation, ""),
            name=[joint.name for joint in self.joints],
            position=self._robot.positions(self.joints).tolist(),
            velocity=self._robot.velocities(self.joints).tolist(),
        )

    def eef_pose(self, observation: Observation) -> PoseStamped:
        """Return the end effector's pose in the world. Its orientation is the identity if the state has no rotation."""
        from scipy.spatial.transform import Rotation

        position, rotation = self._robot.hand()
        return self._pose(observation, position, Rotation.from_rotvec(rotation).as_quat())

    def _pose(self, observation: Observation, position: Iterable[float], quaternion: Iterable[float]) -> PoseStamped:
        point = Point(**dict(zip("xyz", map(float, position), strict=True)))
        orientation = Quaternion(**dict(zip("xyzw", map(float, quaternion), strict=True)))
        header = _header(observation, self._frames.world)
        return PoseStamped(header=header, pose=Pose(position=point, orientation=orientation))


def _header(observation: Observation, frame_id: str) -> Header:
    return Header(stamp=stamp(observation.stamp_ns), frame_id=frame_id)
