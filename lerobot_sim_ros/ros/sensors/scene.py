"""Publishes the 3D scene of a local MuJoCo benchmark: bodies and cameras on `/tf`, and shapes as markers."""

from collections.abc import Iterable
from dataclasses import replace

from geometry_msgs.msg import Point, Pose, Quaternion, Transform, TransformStamped, Vector3
from std_msgs.msg import ColorRGBA, Header
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker, MarkerArray

from ...core.episode.records import Observation
from ...sim.mujoco.scene import Mount, Scene, Shape
from ...sim.simulator import LerobotSimulator
from ..convert import stamp
from ..node import RosNode, Topic, latched
from .frames import Frames

MARKERS = {"box": Marker.CUBE, "sphere": Marker.SPHERE, "cylinder": Marker.CYLINDER, "mesh": Marker.TRIANGLE_LIST}


class SceneTopics:
    """Publishes a MuJoCo scene on `/tf` and as RViz markers, while those topics have subscribers.

    Every frame is a child of the sim's world frame. Each marker is locked to the frame of its body.
    """

    def __init__(self, node: RosNode, simulator: LerobotSimulator) -> None:
        self._simulator, self._frames = simulator, Frames(node.namespace)
        self._cameras = {camera.name for camera in simulator.description.cameras}
        self._transforms = node.publisher(Topic("/tf", TFMessage, 100))
        self._markers = node.publisher(Topic("scene", MarkerArray, latched()))
        self._mounts: dict[str, Mount | None] = {}  # The value is None for a camera that has no calibration.
        self._episode_id, self._stamp_ns = "", 0
        self._readers = 0
        self._shown = b""  # The scene's appearance when the latched markers were published.

    def cameras_wanted(self) -> set[str]:
        """Return the cameras that must be rendered so that their poses can be published on `/tf`.

        A camera's pose is derived from a rendered image, once in each episode.
        """
        return self._cameras - self._mounts.keys() if self._transforms.get_subscription_count() else set()

    def publish(self, observation: Observation) -> None:
        """Publish this step's transforms, and at step 0 also the markers. The simulator must still be at this step."""
        self._stamp_ns, self._readers = observation.stamp_ns, self._transforms.get_subscription_count()
        if observation.episode_id != self._episode_id:
            self._episode_id, self._mounts = observation.episode_id, {}
        if self._readers and (scene := self._simulator.scene()):
            for feature in observation.time_step.images.keys() - self._mounts.keys():
                pinhole = self._simulator.calibrate(observation.time_step.images[feature])
                self._mounts[feature] = scene.mount(pinhole) if pinhole else None
            self._transforms.publish(TFMessage(transforms=self._transforms_of(scene)))
        if observation.step == 0:
            self._publish_markers()

    def republish_for_new_subscribers(self, observation: Observation) -> None:
        """Publish the current step's scene again if a subscriber has appeared. Call this a few times a second."""
        self._publish_markers()
        if self._transforms.get_subscription_count() > self._readers:
            self.publish(replace(observation, stamp_ns=self._stamp_ns))
        self._readers = min(self._readers, self._transforms.get_subscription_count())

    def _transforms_of(self, scene: Scene) -> list[TransformStamped]:
        header = Header(stamp=stamp(self._stamp_ns), frame_id=self._frames.world)
        poses = dict(zip(map(self._frames.body, scene.bodies), zip(*scene.poses(), strict=True), strict=True))
        del poses[self._frames.world]
        poses |= {self._frames.camera(name): scene.optical_pose(mount) for name, mount in self._mounts.items() if mount}
        return [
            TransformStamped(
                header=header,
                child_frame_id=frame,
                transform=Transform(translation=Vector3(**_named(position)), rotation=Quaternion(**_named(rotation))),
            )
            for frame, (position, rotation) in poses.items()
        ]

    def _publish_markers(self) -> None:
        scene = self._simulator.scene() if self._markers.get_subscription_count() else None
        if scene and scene.looks() != self._shown:
            self._shown = scene.looks()
            markers = [self._marker(number, shape) for number, shape in enumerate(scene.shapes(), start=1)]
            self._markers.publish(MarkerArray(markers=[Marker(action=Marker.DELETEALL), *markers]))

    def _marker(self, number: int, shape: Shape) -> Marker:
        return Marker(
            header=Header(frame_id=self._frames.body(shape.body)),  # A stamp of 0 selects the latest transform.
            ns=shape.body,
            id=number,
            type=MARKERS[shape.kind],
            pose=Pose(position=Point(**_named(shape.position)), orientation=Quaternion(**_named(shape.quaternion))),
            scale=Vector3(**_named(shape.size)),
            color=ColorRGBA(**_named(shape.rgba, "rgba")),
            frame_locked=True,
            points=[Point(x=x, y=y, z=z) for x, y, z in shape.triangles.reshape(-1, 3).tolist()],
        )


def _named(values: Iterable[float], names: str = "xyzw") -> dict[str, float]:
    return dict(zip(names, map(float, values), strict=False))
