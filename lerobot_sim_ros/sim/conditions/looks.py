"""Applies the visual factors of a condition: `camera`, `light` and `colour`.

The changes exist only while MuJoCo builds the scene for a frame, so they cannot affect the physics or the reward.
"""

import colorsys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from ...core.draws import random_stream
from ...core.levels import (
    BRIGHTNESS_RATIO,
    CAMERA_SHIFT_M,
    CAMERA_TURN_DEGREES,
    FIELD_OF_VIEW_SHARE,
    LIGHT_CAST_SHARE,
    LIGHT_TURN_DEGREES,
    PAINT_SHARE,
)
from ..mujoco.rendering import View
from ..mujoco.scene import is_fixed, shown_rgba
from . import sizes
from .arrays import Changes

# The range of hues, from yellow to violet. Red is left out, because a red table would hide many tasks' red objects.
PAINT_HUES = (0.15, 0.8)

BACKDROP_M = 0.6  # A fixed shape with a shorter diagonal may be part of the task, and is not recoloured.


class Looks:
    """Applies one episode's random changes to the camera pose, the lighting and the background colours."""

    def __init__(self, seed: int, levels: Mapping[str, int]) -> None:
        self._seed, self._levels = seed, levels

    @contextmanager
    def __call__(self, view: View) -> Iterator[None]:
        """Apply the visual changes to the MuJoCo model inside the `with` block, and undo them afterwards."""
        changes = Changes()
        try:
            if "camera" in self._levels and is_fixed(view.model, view.camera):
                self._move_camera(view, changes, self._levels["camera"] - 1)
            if "light" in self._levels:
                self._relight(view, changes, self._levels["light"] - 1)
            if "colour" in self._levels:
                self._paint(view, changes, self._levels["colour"] - 1)
            yield
        finally:
            changes.undo()

    def _move_camera(self, view: View, changes: Changes, level: int) -> None:
        model, data, camera = view.model, view.data, view.camera
        rng = random_stream(self._seed, "camera", camera)
        changes.set(data.cam_xpos, data.cam_xpos[camera] + sizes.vector(rng, CAMERA_SHIFT_M[level]), camera)
        turned = _random_rotation(rng, CAMERA_TURN_DEGREES[level]) @ data.cam_xmat[camera].reshape(3, 3)
        changes.set(data.cam_xmat, turned.ravel(), camera)
        wider = 1 + sizes.signed(rng, FIELD_OF_VIEW_SHARE[level])
        changes.scale(model.cam_fovy, wider, camera)
        # Do the same for a camera that is defined by its focal length.
        changes.scale(model.cam_intrinsic, [1 / wider, 1 / wider, 1, 1], camera)

    def _relight(self, view: View, changes: Changes, level: int) -> None:
        model, headlight, rng = view.model, view.model.vis.headlight, random_stream(self._seed, "light")
        gain = sizes.ratio(rng, BRIGHTNESS_RATIO[level]) * (1 + sizes.vector(rng, LIGHT_CAST_SHARE[level]))
        for colour in (model.light_ambient, model.light_diffuse, model.light_specular):
            changes.scale(colour, gain)
        for colour in (headlight.ambient, headlight.diffuse, headlight.specular):
            changes.scale(colour, gain)
        changes.set(view.data.light_xdir, view.data.light_xdir @ _random_rotation(rng, LIGHT_TURN_DEGREES[level]).T)

    def _paint(self, view: View, changes: Changes, level: int) -> None:
        for geom in _backdrop(view):
            rng, rgba = random_stream(self._seed, "colour", geom), shown_rgba(view.model, view.model.geom(geom))
            paint = colorsys.hsv_to_rgb(rng.uniform(*PAINT_HUES), 0.7, 0.8)
            share = sizes.amount(rng, PAINT_SHARE[level])
            changes.set(view.model.geom_rgba, [*((1 - share) * rgba[:3] + share * np.array(paint)), rgba[3]], geom)


class VisualFactorProbe:
    """Finds out which of the visual changes `camera`, `light` and `colour` would affect a benchmark's frames.

    It is passed to the renderer in place of a `Looks` object, which would really apply the changes.
    """

    def __init__(self) -> None:
        self.factors: set[str] = set()

    @contextmanager
    def __call__(self, view: View) -> Iterator[None]:
        """Record which visual factors would change this view, without changing anything."""
        applies = {"camera": is_fixed(view.model, view.camera), "light": True, "colour": bool(_backdrop(view))}
        self.factors |= {factor for factor in applies if applies[factor]}
        yield


def _backdrop(view: View) -> list[int]:
    """Return the ids of the background geoms, such as the table: visible planes and large shapes that cannot move."""
    model = view.model
    moving = model.body_rootid[(model.body_jntnum > 0) | (model.body_mocapid >= 0)]
    is_large = (2 * model.geom_rbound >= BACKDROP_M) | (model.geom_rbound == 0)  # A plane's radius is 0.
    is_shown = view.groups[model.geom_group.clip(0, len(view.groups) - 1)] > 0
    geoms = np.flatnonzero(~np.isin(model.body_rootid[model.geom_bodyid], moving) & is_large & is_shown)
    return [geom for geom in geoms.tolist() if shown_rgba(model, model.geom(geom))[3] > 0]


def _random_rotation(rng: np.random.Generator, limit_degrees: float) -> NDArray[np.float64]:
    from scipy.spatial.transform import Rotation

    return np.asarray(Rotation.from_rotvec(sizes.vector(rng, limit_degrees), degrees=True).as_matrix())
