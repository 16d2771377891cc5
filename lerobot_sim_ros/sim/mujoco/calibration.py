"""The pinhole camera behind an observation's image, for any MuJoCo simulator.

Benchmarks flip and mirror what OpenGL draws, each in its own way. Finding the image among the raw
drawings gives both its camera and its flips, with no table of either.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from ...core.episode.records import Image

if TYPE_CHECKING:  # not every benchmark has MuJoCo
    from mujoco import MjvScene


@dataclass(frozen=True)
class Pinhole:
    """A camera in ROS's convention for optical frames."""

    intrinsics: NDArray[np.float64]  # 3 x 3, pixels; fx is negative if the image is mirrored
    position: NDArray[np.float64]  # of the optical frame in the world, metres
    rotation: NDArray[np.float64]  # columns: the optical frame's x (right), y (down), z (forward)


@dataclass(frozen=True)
class Drawing:
    """One drawing as OpenGL made it, bottom row first."""

    pixels: Image
    position: NDArray[np.float64]
    forward: NDArray[np.float64]
    up: NDArray[np.float64]
    near: float  # the rest bound the view on the near plane
    bottom: float
    top: float
    centre: float
    half_width: float
    orthographic: bool

    @classmethod
    def of(cls, scene: MjvScene, pixels: Image) -> Self:
        """From the scene that MuJoCo has just drawn, and its height x width x 3 pixels."""
        import mujoco

        eye = mujoco.mjv_averageCamera(*scene.camera)
        height, width, _ = pixels.shape
        half_width = eye.frustum_width or (eye.frustum_top - eye.frustum_bottom) / 2 * width / height
        position, forward, up = (np.array(vector, np.float64) for vector in (eye.pos, eye.forward, eye.up))
        view = eye.frustum_near, eye.frustum_bottom, eye.frustum_top, eye.frustum_center, half_width
        return cls(pixels.copy(), position, forward, up, *view, bool(eye.orthographic))

    def flips_to(self, image: Image) -> tuple[int, int] | None:
        """The steps with which `pixels[::rows, ::columns]` is this image, if any are."""
        flips = ((-1, 1), (-1, -1), (1, 1), (1, -1))
        return next((x for x in flips if np.array_equal(self.pixels[:: x[0], :: x[1]], image)), None)

    def pinhole(self, rows: int, columns: int) -> Pinhole:
        """The camera of `pixels[::rows, ::columns]`."""
        height, width, _ = self.pixels.shape
        fx = width * self.near / (2 * self.half_width)
        fy = height * self.near / (self.top - self.bottom)
        cx = (width - 1) / 2 - columns * fx * self.centre / self.near
        cy = (height - 1) / 2 - rows * fy * (self.top + self.bottom) / 2 / self.near
        down = rows * self.up
        rotation = np.column_stack([np.cross(down, self.forward), down, self.forward])
        intrinsics = np.array([[-rows * columns * fx, 0, cx], [0, fy, cy], [0, 0, 1]])
        return Pinhole(intrinsics, self.position, rotation)


def calibrate(image: Image, drawings: Sequence[Drawing]) -> Pinhole | None:
    """None if no drawing is this image: it was resized, cropped or not made by MuJoCo."""
    for drawing in reversed(drawings):
        if not drawing.orthographic and (flips := drawing.flips_to(image)):
            return drawing.pinhole(*flips)
    return None
