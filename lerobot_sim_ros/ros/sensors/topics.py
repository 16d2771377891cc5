"""Publishes each sim step on the sensor topics of an ordinary robot. A topic without subscribers costs nothing."""

from __future__ import annotations

import json
import re
import time
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from geometry_msgs.msg import PoseStamped
from rclpy.publisher import Publisher
from rclpy.qos import ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, JointState
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Float64MultiArray, String

from ...core.episode.conventions import camera_name
from ...core.episode.messages import Message
from ...core.episode.records import Image, Observation
from ...robot.model import Robot
from ...sim.mujoco.calibration import Pinhole
from .. import graph
from ..node import RosNode, Topic, latched
from .frames import Frames
from .messages import Sensors

if TYPE_CHECKING:  # Only a MuJoCo benchmark needs the scene's message types.
    from .scene import SceneTopics

SETTLE_S = 0.3  # A new node's other endpoints, such as its command publisher, are matched within this time.
# The image bytes of one step that fit into our shared-memory segment beside other messages.
SAFE_FRAME_BYTES = 7 * 2**20


@dataclass
class _Outlet:
    publisher: Publisher
    build: Callable[[Observation], Message]
    camera: str  # The feature name of the image that the message needs, or empty.
    subscriber_count: int = 0  # The number of subscribers when the current step was published.
    readers: set[bytes] = field(default_factory=set)  # The DDS participants of those subscribers.
    grew_at: float | None = None


class StandardTopics:
    """Publishes cameras, state, joints, the end effector's pose and the task on standard ROS topics.

    Pass each observation to `robot.observe` before publishing it.
    """

    def __init__(
        self,
        node: RosNode,
        robot: Robot,
        calibrate: Callable[[Image], Pinhole | None],
        frames: Frames,
        scene: SceneTopics | None,
    ) -> None:
        """Create the publishers. `calibrate` returns the calibration of the camera that rendered an image, if known."""
        self._node, self._robot, self._scene = node, robot, scene
        self._outlets: dict[str, _Outlet] = {}
        profile, sensors = robot.profile, Sensors(robot, calibrate, frames)
        # Cameras are published first, so that a node which acts in its state callback already has the images.
        self._add_cameras(sensors)
        if robot.description.state_names:
            self._add("state", Float64MultiArray, sensors.state)
        if sensors.joints:
            self._add(profile.joint_states or "joint_states", JointState, sensors.joint_states)
        if robot.has_hand:
            self._add(profile.eef_pose or "eef_pose", PoseStamped, sensors.eef_pose)
        self._task_publisher, self._task = node.publisher(Topic("task", String, latched())), ""
        self._starts = node.publisher(Topic(profile.episode_start or "episode_start", String, latched()))

    @property
    def names(self) -> list[str]:
        """Return the fully qualified names of the sensor topics."""
        return list(self._outlets)

    def readers(self) -> list[graph.Endpoint]:
        """Return other nodes' subscriptions to any of the sensor topics."""
        return graph.subscribers(self._node, self._outlets)

    def start_readers(self) -> list[graph.Endpoint]:
        """Return the subscriptions to `episode_start`."""
        return graph.subscribers(self._node, [self._starts.topic_name])

    def cameras_wanted(self) -> set[str]:
        """Return the feature names of the cameras that must be rendered, because a subscriber needs their frames."""
        wanted = {x.camera for x in self._outlets.values() if x.camera and x.publisher.get_subscription_count()}
        return wanted | self._scene.cameras_wanted() if self._scene else wanted

    def announce(self, observation: Observation) -> None:
        """Publish the task if it has changed, and `episode_start` at step 0. Call this for each new step."""
        if observation.time_step.task != self._task:
            self._task = observation.time_step.task
            self._task_publisher.publish(String(data=self._task))
        if observation.step == 0:
            content = {"episode_id": observation.episode_id, **observation.key.to_json(), "task": self._task}
            self._starts.publish(String(data=json.dumps(content)))

    def subscribed(self) -> list[str]:
        """Return the names of the sensor topics that have a subscriber."""
        return [name for name, outlet in self._outlets.items() if outlet.publisher.get_subscription_count()]

    def publish(self, observation: Observation, cameras: Collection[str] | None = None, skip: str = "") -> None:
        """Publish one step on every sensor topic that has a subscriber, except for the topic `skip`.

        If `cameras` is given, all other cameras are left out.
        """
        self.publish_scene(observation)
        for name in self._outlets:
            if name != skip:
                self.publish_one(name, observation, cameras)

    def publish_one(self, name: str, observation: Observation, cameras: Collection[str] | None) -> None:
        """Publish one step on one sensor topic, unless the topic belongs to a camera that `cameras` leaves out."""
        outlet = self._outlets[name]
        if cameras is None or not outlet.camera or outlet.camera in cameras:
            self._send(outlet, observation)

    def publish_scene(self, observation: Observation) -> None:
        """Publish one step's 3D scene on `/tf` and as markers, if the benchmark has a scene."""
        if self._scene:
            self._scene.publish(observation)

    def republish_for_new_subscribers(self, observation: Observation, counting_steps: Callable[[], set[bytes]]) -> None:
        """Publish the current step again on each topic that has gained a subscriber since the step was published.

        `counting_steps` returns the DDS participant ids of the nodes that would answer a repeated step a second time. A
        topic is skipped if one of those nodes has already received the step on it.
        """
        for outlet in self._outlets.values():
            count = outlet.publisher.get_subscription_count()
            if count <= outlet.subscriber_count:
                outlet.subscriber_count, outlet.grew_at = count, None
            elif outlet.grew_at is None:
                outlet.grew_at = time.monotonic()
            elif time.monotonic() - outlet.grew_at >= SETTLE_S and not outlet.readers & counting_steps():
                self._send(outlet, observation)

    def may_lose_frames(self, participants: Collection[bytes]) -> str:
        """Return the reason why one of the given nodes might miss an image, or "" if none of them would.

        The nodes are given by their DDS participant ids. Only a best-effort subscription can miss images.
        """
        sizes = {camera.name: camera.shape[0] * camera.shape[1] * 3 for camera in self._robot.description.cameras}
        cameras = {name: outlet for name, outlet in self._outlets.items() if outlet.camera}
        raw = [x for x in cameras.values() if x.publisher.msg_type is ImageMessage]
        sent = sum(sizes[outlet.camera] for outlet in raw if outlet.publisher.get_subscription_count())
        for reader in graph.subscribers(self._node, cameras):
            is_best_effort = reader.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT
            if is_best_effort and graph.participants([reader]) <= set(participants):
                if not graph.shares_memory(self._node, reader):
                    return "the node took its images best-effort, and not through shared memory"
                if sent > SAFE_FRAME_BYTES:
                    return "the node took its images best-effort, and they did not fit into shared memory"
        return ""

    def _add_cameras(self, sensors: Sensors) -> None:
        cameras = self._robot.cameras
        # By convention, camera_info is in the namespace of its image. It is left out where two cameras share a
        # namespace, because it would be ambiguous.
        folders = Counter(folder for camera in cameras.values() for folder in set(map(_folder, camera.topics)))
        for name, camera in cameras.items():
            ours = re.sub(r"^(?=\d)", "camera_", re.sub(r"\W+", "_", camera_name(name), flags=re.ASCII))
            for topic in (*camera.topics, f"{ours}/image_raw"):
                self._add(topic, ImageMessage, partial(sensors.image, name), name)
                self._add(f"{topic}/compressed", CompressedImage, partial(sensors.compressed, name), name)
                if folders[_folder(topic)] <= 1:
                    self._add(f"{_folder(topic)}/camera_info", CameraInfo, partial(sensors.camera_info, name), name)
            self._add(f"{ours}/pose", PoseStamped, partial(sensors.camera_pose, name), name)

    def _add(self, topic: str, kind: type, build: Callable[[Observation], Message], camera: str = "") -> None:
        name = self._node.rclpy_node.resolve_topic_name(topic)
        if name not in self._outlets or self._outlets[name].publisher.msg_type is not kind:
            self._outlets[name] = _Outlet(self._node.publisher(Topic(topic, kind)), build, camera)

    def _send(self, outlet: _Outlet, observation: Observation) -> None:
        count = outlet.publisher.get_subscription_count()
        if count != outlet.subscriber_count:
            outlet.readers = graph.participants(graph.subscribers(self._node, [outlet.publisher.topic_name]))
        outlet.subscriber_count, outlet.grew_at = count, None
        is_rendered = not outlet.camera or outlet.camera in observation.time_step.images
        if count and is_rendered and (message := outlet.build(observation)):
            outlet.publisher.publish(message)


def _folder(topic: str) -> str:
    return topic.rpartition("/")[0]
