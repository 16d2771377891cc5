"""Finds the pinhole camera model of an observation's image, for any MuJoCo simulator.

Each benchmark flips and mirrors OpenGL's output in its own way. Searching for the image among the raw rendered frames
reveals both its camera and its flips, so no table for each benchmark is needed.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from ...core.episode.records import Image

if TYPE_CHECKING:  # Not every benchmark has MuJoCo.
    from mujoco import MjvScene


@dataclass(frozen=True)
class Pinhole:
    """Holds a camera's intrinsics and pose, in ROS's convention for optical frames."""

    intrinsics: NDArray[np.float64]  # The 3 x 3 matrix, in pixels. fx is negative if the image is mirrored.
    position: NDArray[np.float64]  # The position of the optical frame in the world, in metres.
    rotation: NDArray[np.float64]  # The columns are the optical frame's x (right), y (down) and z (forward).


@dataclass(frozen=True)
class RawFrame:
    """Holds one frame as OpenGL rendered it, with the bottom row first, and the pose and frustum of its camera."""

    pixels: Image
    position: NDArray[np.float64]
    forward: NDArray[np.float64]
    up: NDArray[np.float64]
    near: float  # The distance of the near plane. The next four fields bound the view on that plane.
    bottom: float
    top: float
    centre: float
    half_width: float
    orthographic: bool

    @classmethod
    def of(cls, scene: MjvScene, pixels: Image) -> Self:
        """Capture the frame that MuJoCo has just rendered, from its scene and its height x width x 3 pixels."""
        import mujoco

        eye = mujoco.mjv_averageCamera(*scene.camera)
        height, width, _ = pixels.shape
        half_width = eye.frustum_width or (eye.frustum_top - eye.frustum_bottom) / 2 * width / height
        position, forward, up = (np.array(vector, np.float64) for vector in (eye.pos, eye.forward, eye.up))
        view = eye.frustum_near, eye.frustum_bottom, eye.frustum_top, eye.frustum_center, half_width
        return cls(pixels.copy(), position, forward, up, *view, bool(eye.orthographic))

    def flips_to(self, image: Image) -> tuple[int, int] | None:
        """Return the strides (each 1 or -1) for which `pixels[::rows, ::columns]` equals `image`, or None."""
        flips = ((-1, 1), (-1, -1), (1, 1), (1, -1))
        return next(((rows, cols) for rows, cols in flips if np.array_equal(self.pixels[::rows, ::cols], image)), None)

    def pinhole(self, rows: int, columns: int) -> Pinhole:
        """Return the camera model of the flipped image `pixels[::rows, ::columns]`. Each stride is 1 or -1."""
        height, width, _ = self.pixels.shape
        fx = width * self.near / (2 * self.half_width)
        fy = height * self.near / (self.top - self.bottom)
        cx = (width - 1) / 2 - columns * fx * self.centre / self.near
        cy = (height - 1) / 2 - rows * fy * (self.top + self.bottom) / 2 / self.near
        down = rows * self.up
        rotation = np.column_stack([np.cross(down, self.forward), down, self.forward])
        intrinsics = np.array([[-rows * columns * fx, 0, cx], [0, fy, cy], [0, 0, 1]])
        return Pinhole(intrinsics, self.position, rotation)


def calibrate(image: Image, raw_frames: Sequence[RawFrame]) -> Pinhole | None:
    """Return the intrinsics and the pose of the camera that took `image`, by finding it among the rendered frames.

    The result is None if the image was resized, cropped, rendered by an orthographic camera or not rendered by MuJoCo.
    """
    for frame in reversed(raw_frames):
        if not frame.orthographic and (flips := frame.flips_to(image)):
            return frame.pinhole(*flips)
    return None
