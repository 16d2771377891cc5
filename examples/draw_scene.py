"""Renders a sim's markers and transforms to a PNG file, for machines without RViz.

python examples/draw_scene.py scene.png --namespace /sim --eye 0.9 -0.7 0.8 --target 0 0.45 0.1
"""

import argparse

import numpy as np
import rclpy
from PIL import Image
from rclpy.qos import DurabilityPolicy, QoSProfile
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker, MarkerArray

WIDTH, HEIGHT, FOCAL, NEAR = 1600, 1000, 1700, 0.05


def primitive(kind: int) -> np.ndarray:
    """Return the triangles of a cube, cylinder or sphere marker of size 1."""
    around = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    if kind == Marker.CUBE:
        points = [(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)]
    elif kind == Marker.CYLINDER:
        points = [(np.cos(a), np.sin(a), z) for a in around for z in (-1, 1)]
    else:
        points = [(np.cos(a) * np.sin(b), np.sin(a) * np.sin(b), np.cos(b)) for a in around for b in around[:13]]
    return np.array(points)[ConvexHull(points).simplices] / 2


def placed(points: np.ndarray, position, turn) -> np.ndarray:
    rotation = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).as_matrix()
    return points @ rotation.T + [position.x, position.y, position.z]


def triangles_in_world(marker: Marker, frames: dict) -> np.ndarray:
    if marker.type == Marker.TRIANGLE_LIST:
        triangles = np.array([(p.x, p.y, p.z) for p in marker.points]).reshape(-1, 3, 3)
    else:
        triangles = primitive(marker.type)
    triangles = triangles * [marker.scale.x, marker.scale.y, marker.scale.z]
    triangles = placed(triangles, marker.pose.position, marker.pose.orientation)
    frame = frames.get(marker.header.frame_id)  # The world frame itself has no transform.
    return placed(triangles, frame.translation, frame.rotation) if frame else triangles


def draw(markers: list[Marker], frames: dict, eye: np.ndarray, target: np.ndarray) -> Image.Image:
    forward = (target - eye) / np.linalg.norm(target - eye)
    right = np.cross(forward, [0, 0, 1]) / np.linalg.norm(forward[:2])
    view = np.array([right, np.cross(forward, right), forward])
    pixels, depths = np.full((HEIGHT, WIDTH, 3), 0.19), np.full((HEIGHT, WIDTH), np.inf)
    for marker in markers:
        colour = np.array([marker.color.r, marker.color.g, marker.color.b])
        for corners in (triangles_in_world(marker, frames) - eye) @ view.T:
            fill(pixels, depths, corners, colour)
    return Image.fromarray((pixels.clip(0, 1) * 255).astype(np.uint8)).reduce(2)


def fill(pixels: np.ndarray, depths: np.ndarray, corners: np.ndarray, colour: np.ndarray) -> None:
    """Render one triangle into the pixel and depth buffers, by casting a ray through each pixel that it may cover."""
    if corners[:, 2].max() < NEAR or abs(np.linalg.det(corners)) < 1e-14:
        return
    low, high = np.array([0, 0]), np.array([WIDTH, HEIGHT])
    if corners[:, 2].min() > NEAR:
        spots = corners[:, :2] / corners[:, 2:] * FOCAL + high / 2
        low, high = spots.min(axis=0).clip(low, high).astype(int), (spots.max(axis=0) + 1).clip(low, high).astype(int)
    window = np.s_[low[1] : high[1], low[0] : high[0]]
    rows, columns = np.mgrid[window]
    rays = np.stack([columns - WIDTH / 2, rows - HEIGHT / 2, np.full(rows.shape, FOCAL)], axis=-1) / FOCAL
    weights = rays @ np.linalg.inv(corners)
    seen = (weights >= 0).all(axis=-1) & (weights.sum(axis=-1) > 1 / depths[window])
    normal = np.cross(corners[1] - corners[0], corners[2] - corners[0])
    light = abs(normal @ [0.3, 0.7, 0.65]) / np.linalg.norm(normal)
    depths[window][seen], pixels[window][seen] = 1 / weights.sum(axis=-1)[seen], (colour + 0.1) * (0.4 + 0.7 * light)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--namespace", default="/sim")
    parser.add_argument("--eye", nargs=3, type=float, default=[0.9, -0.7, 0.8])
    parser.add_argument("--target", nargs=3, type=float, default=[0, 0.45, 0.1])
    options = parser.parse_args()
    rclpy.init()
    node, scenes, frames = rclpy.create_node("draw_scene", namespace=options.namespace), [], {}
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    node.create_subscription(MarkerArray, "scene", scenes.append, latched)
    node.create_subscription(
        TFMessage, "/tf", lambda tf: frames.update({x.child_frame_id: x.transform for x in tf.transforms}), 10
    )
    while not (scenes and frames):
        rclpy.spin_once(node)
    markers = [marker for marker in scenes[-1].markers if marker.action == Marker.ADD and marker.color.a > 0.3]
    draw(markers, frames, np.array(options.eye), np.array(options.target)).save(options.path)


if __name__ == "__main__":
    main()
