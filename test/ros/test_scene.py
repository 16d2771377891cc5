"""The 3D scene on /tf and as markers agrees with what the cameras draw."""

import numpy as np
import pytest
from draw_scene import triangles_in_world
from geometry_msgs.msg import PoseStamped
from harness import ARM, lone_sim
from probe import Probe
from ros_messages import as_pose, by_frame, numbers, pixels, project
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Float64MultiArray
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker, MarkerArray

from lerobot_sim_ros.ros.node import OBSERVATION, latched


def test_the_meshes_cover_the_robot_in_the_cameras_image():
    with lone_sim("--env.type=metaworld", "--env.task=reach-v3") as namespace, Probe(namespace) as probe:
        probe.trigger("next_episode")
        kinds = {"/tf": TFMessage, "image/image_raw": Image, "image/camera_info": CameraInfo}
        got = [
            *(probe.collect(name, kind) for name, kind in kinds.items()),
            probe.collect("scene", MarkerArray, latched()),
        ]
        probe.until(lambda: all(got))
        transforms, image, info, scene = (messages[0] for messages in got)
    frames, prefix = by_frame(transforms), f"{namespace[1:]}/"
    assert {x.header.frame_id for x in transforms.transforms} == {f"{prefix}world"}
    assert all(name.startswith(prefix) for name in frames)
    assert {marker.header.frame_id for marker in scene.markers[1:]} <= {*frames, f"{prefix}world"}
    meshes = [marker for marker in scene.markers if marker.type == Marker.TRIANGLE_LIST]
    assert 10_000 < sum(len(marker.points) for marker in meshes) / 3 <= 60_000
    arm = np.vstack([triangles_in_world(x, frames).mean(axis=1)[::50] for x in meshes if x.color.r > 2 * x.color.g])
    spots = np.round([project(point, as_pose(frames[f"{prefix}image_optical_frame"]), info) for point in arm])
    columns, rows = spots[((spots >= 0) & (spots < 480)).all(axis=1)].astype(int).T
    red, green, _ = pixels(image).astype(int).transpose(2, 0, 1)
    is_red = red > 2 * green
    assert len(rows) > 100 and is_red[rows, columns].mean() > 0.8 > 0.2 > is_red.mean()


def test_a_wrist_cameras_frame_follows_the_arm_with_nothing_drawn():
    with lone_sim(*ARM) as namespace, Probe(namespace) as probe:
        steps, transforms = probe.collect(OBSERVATION), probe.collect("/tf", TFMessage)
        commands = probe.publisher("command", Float64MultiArray)
        probe.trigger("next_episode")

        def step_to(number):
            commands.publish(Float64MultiArray(data=[1.0, 0.8, -1.0]))
            probe.until(
                lambda: steps[-1].step == number and transforms[-1].transforms[0].header.stamp == steps[-1].header.stamp
            )

        probe.until(lambda: steps and transforms)
        step_to(1)
        assert not steps[-1].images
        poses = probe.collect("wrist/pose", PoseStamped)
        probe.ros.linger(0.5)
        step_to(2)
        probe.until(lambda: poses)
    first, last = (
        numbers(as_pose(by_frame(transforms[i])[f"{namespace[1:]}/wrist_optical_frame"]).pose) for i in (0, -1)
    )
    position, turn = numbers(poses[-1].pose)
    assert last[0] == pytest.approx(position, abs=1e-5) and last[0] != pytest.approx(first[0], abs=0.01)
    assert abs(np.dot(last[1], turn)) == pytest.approx(1)
