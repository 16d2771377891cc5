"""A step as the topics of an ordinary robot. They follow the robot's names and cost nothing unsubscribed."""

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

if TYPE_CHECKING:  # only a MuJoCo benchmark needs its message types
    from .scene import SceneTopics

SETTLE_S = 0.3  # a new node's other endpoints, such as the one that answers, match within this time
SAFE_FRAME_BYTES = 7 * 2**20  # of one step: what our shared-memory segment holds beside other messages


@dataclass
class _Outlet:
    publisher: Publisher
    build: Callable[[Observation], Message]
    camera: str  # the key of the image that it needs; empty if none
    served: int = 0  # subscribers when the present step was published
    readers: set[bytes] = field(default_factory=set)  # their participants
    grew_at: float | None = None


class StandardTopics:
    """Cameras, state, joints, the end effector's pose and the task. `robot` must be at the step that is published."""

    def __init__(
        self,
        node: RosNode,
        robot: Robot,
        calibrate: Callable[[Image], Pinhole | None],
        frames: Frames,
        scene: SceneTopics | None,
    ) -> None:
        """`calibrate` finds an image's camera."""
        self._node, self._robot, self._scene = node, robot, scene
        self._outlets: dict[str, _Outlet] = {}
        profile, sensors = robot.profile, Sensors(robot, calibrate, frames)
        self._add_cameras(sensors)  # first, so that a node which acts on a state has the images by then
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
        """Of the sensors' topics."""
        return list(self._outlets)

    def readers(self) -> list[graph.Endpoint]:
        """Of any sensor."""
        return graph.subscribers(self._node, self._outlets)

    def start_readers(self) -> list[graph.Endpoint]:
        """Return the subscriptions to `episode_start`."""
        return graph.subscribers(self._node, [self._starts.topic_name])

    def cameras_wanted(self) -> set[str]:
        """Those whose frames someone needs."""
        wanted = {x.camera for x in self._outlets.values() if x.camera and x.publisher.get_subscription_count()}
        return wanted | self._scene.cameras_wanted() if self._scene else wanted

    def announce(self, observation: Observation) -> None:
        """Call for each new step: it publishes the start of an episode, and a new task."""
        if observation.time_step.task != self._task:
            self._task = observation.time_step.task
            self._task_publisher.publish(String(data=self._task))
        if observation.step == 0:
            content = {"episode_id": observation.episode_id, **observation.key.to_json(), "task": self._task}
            self._starts.publish(String(data=json.dumps(content)))

    def subscribed(self) -> list[str]:
        """The sensors' topics that have a subscriber."""
        return [name for name, outlet in self._outlets.items() if outlet.publisher.get_subscription_count()]

    def publish(self, observation: Observation, cameras: Collection[str] | None = None, but: str = "") -> None:
        """Send one step on each topic that has a subscriber, `but` one. Of the cameras, only these if any are named."""
        self.show_scene(observation)
        for name in self._outlets:
            if name != but:
                self.publish_one(name, observation, cameras)

    def publish_one(self, name: str, observation: Observation, cameras: Collection[str] | None) -> None:
        """The same for one sensor's topic."""
        outlet = self._outlets[name]
        if cameras is None or not outlet.camera or outlet.camera in cameras:
            self._send(outlet, observation)

    def show_scene(self, observation: Observation) -> None:
        """The same for the 3D scene."""
        if self._scene:
            self._scene.publish(observation)

    def republish_for_new_subscribers(self, observation: Observation, counting_steps: Callable[[], set[bytes]]) -> None:
        """Publish the present step again where a subscriber has appeared since.

        Not if one of the `counting_steps` participants has had it: that one would answer it a second time.
        """
        for outlet in self._outlets.values():
            count = outlet.publisher.get_subscription_count()
            if count <= outlet.served:
                outlet.served, outlet.grew_at = count, None
            elif outlet.grew_at is None:
                outlet.grew_at = time.monotonic()
            elif time.monotonic() - outlet.grew_at >= SETTLE_S and not outlet.readers & counting_steps():
                self._send(outlet, observation)

    def may_lose_frames(self, participants: Collection[bytes]) -> str:
        """Why a best-effort subscriber among these might miss an image. Empty if shared memory carries them all."""
        sizes = {camera.name: camera.shape[0] * camera.shape[1] * 3 for camera in self._robot.description.cameras}
        cameras = {name: outlet for name, outlet in self._outlets.items() if outlet.camera}
        raw = [x for x in cameras.values() if x.publisher.msg_type is ImageMessage]
        sent = sum(sizes[outlet.camera] for outlet in raw if outlet.publisher.get_subscription_count())
        for reader in graph.subscribers(self._node, cameras):
            is_unsure = reader.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT
            if is_unsure and graph.participants([reader]) <= set(participants):
                if not graph.shares_memory(self._node, reader):
                    return "the node took its images best-effort, and not through shared memory"
                if sent > SAFE_FRAME_BYTES:
                    return "the node took its images best-effort, and they were more than shared memory holds"
        return ""

    def _add_cameras(self, sensors: Sensors) -> None:
        cameras = self._robot.cameras
        # camera_info lies beside its image. Where two cameras' images lie side by side, it would be neither's.
        folders = Counter(folder for camera in cameras.values() for folder in set(map(_folder, camera.topics)))
        for key, camera in cameras.items():
            ours = re.sub(r"^(?=\d)", "camera_", re.sub(r"\W+", "_", camera_name(key), flags=re.ASCII))
            for topic in (*camera.topics, f"{ours}/image_raw"):
                self._add(topic, ImageMessage, partial(sensors.image, key), key)
                self._add(f"{topic}/compressed", CompressedImage, partial(sensors.compressed, key), key)
                if folders[_folder(topic)] <= 1:
                    self._add(f"{_folder(topic)}/camera_info", CameraInfo, partial(sensors.camera_info, key), key)
            self._add(f"{ours}/pose", PoseStamped, partial(sensors.camera_pose, key), key)

    def _add(self, topic: str, kind: type, build: Callable[[Observation], Message], camera: str = "") -> None:
        name = self._node.rclpy_node.resolve_topic_name(topic)
        if name not in self._outlets or self._outlets[name].publisher.msg_type is not kind:
            self._outlets[name] = _Outlet(self._node.publisher(Topic(topic, kind)), build, camera)

    def _send(self, outlet: _Outlet, observation: Observation) -> None:
        count = outlet.publisher.get_subscription_count()
        if count != outlet.served:
            outlet.readers = graph.participants(graph.subscribers(self._node, [outlet.publisher.topic_name]))
        outlet.served, outlet.grew_at = count, None
        is_drawn = not outlet.camera or outlet.camera in observation.time_step.images
        if count and is_drawn and (message := outlet.build(observation)):
            outlet.publisher.publish(message)


def _folder(topic: str) -> str:
    return topic.rpartition("/")[0]
