"""A step as the topics of an ordinary robot. They follow the description's names and cost nothing unsubscribed."""

import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion
from rclpy.publisher import Publisher
from rclpy.topic_endpoint_info import TopicEndpointInfo
from sensor_msgs.msg import CameraInfo, CompressedImage, JointState
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Float64MultiArray, Header, MultiArrayDimension, String

from ...core.conventions import EEF_POSITION, EEF_ROTATION, JOINT_SUFFIX, camera_name
from ...core.messages import Message
from ...core.records import STATE, Description, Image, Observation
from ...sim.calibration import Pinhole
from ..convert import image_message, optical_frame, stamp
from ..node import RosNode, Topic, latched

WORLD = "world"
JPEG_QUALITY = 95
SETTLE_S = 0.3  # a new node's other endpoints, such as the one that answers, match within this time


@dataclass
class _Outlet:
    publisher: Publisher
    build: Callable[[Observation], Message]
    needs_images: bool
    served: int = 0  # subscribers when the present step was published
    readers: set[bytes] = field(default_factory=set)  # their participants
    grew_at: float | None = None


class StandardTopics:
    """Cameras, state, joints, the end effector's pose and the task. `calibrate` finds an image's camera."""

    def __init__(self, node: RosNode, description: Description, calibrate: Callable[[Image], Pinhole | None]):
        self._calibrate, self._names = calibrate, description.state_names
        self._node = node
        self._outlets: list[_Outlet] = []
        for camera in description.cameras:
            topic = re.sub(r"^(?=\d)", "camera_", re.sub(r"\W+", "_", camera_name(camera.name), flags=re.ASCII))
            for name, kind, build in (
                ("image_raw", ImageMessage, self._image),
                ("image_raw/compressed", CompressedImage, self._compressed),
                ("camera_info", CameraInfo, self._camera_info),
                ("pose", PoseStamped, self._camera_pose),
            ):
                self._add(f"{topic}/{name}", kind, partial(build, camera.name), needs_images=True)
        if self._names:
            self._add("state", Float64MultiArray, self._state)
        if any(name.endswith(JOINT_SUFFIX) for name in self._names):
            self._add("joint_states", JointState, self._joint_states)
        if set(EEF_POSITION) <= set(self._names):
            self._add("eef_pose", PoseStamped, self._eef_pose)
        self._task_publisher, self._task = node.publisher(Topic("task", String, latched())), ""

    def images_wanted(self) -> bool:
        """Whether anyone subscribes to a topic for which frames must be drawn."""
        return any(outlet.needs_images and outlet.publisher.get_subscription_count() for outlet in self._outlets)

    def publish(self, observation: Observation) -> None:
        """Send one step on each topic that has a subscriber."""
        if observation.time_step.task != self._task:
            self._task = observation.time_step.task
            self._task_publisher.publish(String(data=self._task))
        for outlet in self._outlets:
            self._send(outlet, observation)

    def greet_newcomers(self, observation: Observation, counting_steps: Callable[[], set[bytes]]) -> None:
        """Publish the present step again where a subscriber has appeared since.

        Not if one of the `counting_steps` participants has had it: that one would answer it a second time.
        """
        for outlet in self._outlets:
            count = outlet.publisher.get_subscription_count()
            if count <= outlet.served:
                outlet.served, outlet.grew_at = count, None
            elif outlet.grew_at is None:
                outlet.grew_at = time.monotonic()
            elif time.monotonic() - outlet.grew_at >= SETTLE_S and not outlet.readers & counting_steps():
                self._send(outlet, observation)

    def _add(self, topic: str, kind: type, build: Callable[[Observation], Message], needs_images: bool = False) -> None:
        self._outlets.append(_Outlet(self._node.publisher(Topic(topic, kind)), build, needs_images))

    def _send(self, outlet: _Outlet, observation: Observation) -> None:
        count = outlet.publisher.get_subscription_count()
        if count != outlet.served:
            outlet.readers = participants(
                self._node.rclpy_node.get_subscriptions_info_by_topic(outlet.publisher.topic_name)
            )
        outlet.served, outlet.grew_at = count, None
        if (
            count
            and (observation.time_step.images or not outlet.needs_images)
            and (message := outlet.build(observation))
        ):
            outlet.publisher.publish(message)

    def _image(self, key: str, observation: Observation) -> ImageMessage:
        return image_message(key, observation.time_step.images[key], observation.stamp_ns)

    def _compressed(self, key: str, observation: Observation) -> CompressedImage:
        import cv2

        pixels = cv2.cvtColor(observation.time_step.images[key], cv2.COLOR_RGB2BGR)
        message = CompressedImage(header=_header(observation, optical_frame(key)), format="rgb8; jpeg compressed bgr8")
        message.data.frombytes(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes())
        return message

    def _camera_info(self, key: str, observation: Observation) -> CameraInfo:
        image = observation.time_step.images[key]
        info = CameraInfo(header=_header(observation, optical_frame(key)), height=len(image), width=image.shape[1])
        if pinhole := self._calibrate(image):  # otherwise all zeros, which is ROS for "not calibrated"
            info.distortion_model, info.d = "plumb_bob", [0.0] * 5
            info.k, info.r = pinhole.intrinsics.ravel(), np.eye(3).ravel()
            info.p = np.column_stack([pinhole.intrinsics, np.zeros(3)]).ravel()
        return info

    def _camera_pose(self, key: str, observation: Observation) -> PoseStamped | None:
        from scipy.spatial.transform import Rotation

        pinhole = self._calibrate(observation.time_step.images[key])
        return pinhole and _pose(observation, pinhole.position, Rotation.from_matrix(pinhole.rotation).as_quat())

    def _values(self, observation: Observation) -> dict[str, float]:
        return dict(zip(self._names, observation.time_step.vectors[STATE].tolist(), strict=True))

    def _state(self, observation: Observation) -> Float64MultiArray:
        message = Float64MultiArray(data=observation.time_step.vectors[STATE].tolist())
        size = len(self._names)
        message.layout.dim = [MultiArrayDimension(label=",".join(self._names), size=size, stride=size)]
        return message

    def _joint_states(self, observation: Observation) -> JointState:
        joints = {name: value for name, value in self._values(observation).items() if name.endswith(JOINT_SUFFIX)}
        names = [name.removesuffix(JOINT_SUFFIX) for name in joints]
        return JointState(header=_header(observation, ""), name=names, position=list(joints.values()))

    def _eef_pose(self, observation: Observation) -> PoseStamped:
        from scipy.spatial.transform import Rotation

        values = self._values(observation)
        rotation = Rotation.from_rotvec([values.get(name, 0.0) for name in EEF_ROTATION])
        return _pose(observation, [values[name] for name in EEF_POSITION], rotation.as_quat())


def participants(endpoints: list[TopicEndpointInfo]) -> set[bytes]:
    """A DDS id starts with its participant's, which is known before the node's name is."""
    return {bytes(endpoint.endpoint_gid[:12]) for endpoint in endpoints}


def _header(observation: Observation, frame_id: str) -> Header:
    return Header(stamp=stamp(observation.stamp_ns), frame_id=frame_id)


def _pose(observation: Observation, position: Iterable[float], quaternion: Iterable[float]) -> PoseStamped:
    point = Point(**dict(zip("xyz", map(float, position), strict=True)))
    orientation = Quaternion(**dict(zip("xyzw", map(float, quaternion), strict=True)))
    return PoseStamped(header=_header(observation, WORLD), pose=Pose(position=point, orientation=orientation))
