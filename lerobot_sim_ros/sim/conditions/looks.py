"""The visual factors. They hold only while MuJoCo lays out a picture, so no physics and no reward can see them."""

from __future__ import annotations

import colorsys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ...core.draws import draws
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

if TYPE_CHECKING:  # not every benchmark has MuJoCo
    pass

# The limits at levels 1, 2 and 3.
PAINT_HUES = (0.15, 0.8)  # from yellow to violet: many tasks are about a red object, which a red table would hide

BACKDROP_M = 0.6  # a fixed shape whose diagonal is shorter may be part of the task


class Looks:
    """One episode's camera, light and colour."""

    def __init__(self, seed: int, levels: Mapping[str, int]) -> None:
        self._seed, self._levels = seed, levels

    @contextmanager
    def __call__(self, view: View) -> Iterator[None]:
        """Within the block, the world looks so."""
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
        random = draws(self._seed, "camera", camera)
        changes.set(data.cam_xpos, data.cam_xpos[camera] + sizes.vector(random, CAMERA_SHIFT_M[level]), camera)
        turned = _turn(random, CAMERA_TURN_DEGREES[level]) @ data.cam_xmat[camera].reshape(3, 3)
        changes.set(data.cam_xmat, turned.ravel(), camera)
        wider = 1 + sizes.signed(random, FIELD_OF_VIEW_SHARE[level])
        changes.scale(model.cam_fovy, wider, camera)
        changes.scale(model.cam_intrinsic, [1 / wider, 1 / wider, 1, 1], camera)  # for one given by its focal length

    def _relight(self, view: View, changes: Changes, level: int) -> None:
        model, headlight, random = view.model, view.model.vis.headlight, draws(self._seed, "light")
        gain = sizes.ratio(random, BRIGHTNESS_RATIO[level]) * (1 + sizes.vector(random, LIGHT_CAST_SHARE[level]))
        for colour in (model.light_ambient, model.light_diffuse, model.light_specular):
            changes.scale(colour, gain)
        for colour in (headlight.ambient, headlight.diffuse, headlight.specular):
            changes.scale(colour, gain)
        changes.set(view.data.light_xdir, view.data.light_xdir @ _turn(random, LIGHT_TURN_DEGREES[level]).T)

    def _paint(self, view: View, changes: Changes, level: int) -> None:
        for geom in _backdrop(view):
            random, rgba = draws(self._seed, "colour", geom), shown_rgba(view.model, view.model.geom(geom))
            paint = colorsys.hsv_to_rgb(random.uniform(*PAINT_HUES), 0.7, 0.8)
            share = sizes.amount(random, PAINT_SHARE[level])
            changes.set(view.model.geom_rgba, [*((1 - share) * rgba[:3] + share * np.array(paint)), rgba[3]], geom)


class Survey:
    """Stands in for `Looks`, and notes which factors would change the pictures that are drawn."""

    def __init__(self) -> None:
        self.factors: set[str] = set()

    @contextmanager
    def __call__(self, view: View) -> Iterator[None]:
        """It changes nothing."""
        has = {"camera": is_fixed(view.model, view.camera), "light": True, "colour": bool(_backdrop(view))}
        self.factors |= {factor for factor in has if has[factor]}
        yield


def _backdrop(view: View) -> list[int]:
    """The visible planes and large shapes that belong to nothing with a moving part."""
    model = view.model
    moving = model.body_rootid[(model.body_jntnum > 0) | (model.body_mocapid >= 0)]
    is_large = (2 * model.geom_rbound >= BACKDROP_M) | (model.geom_rbound == 0)  # a plane has no bound
    is_shown = view.groups[model.geom_group.clip(0, len(view.groups) - 1)] > 0
    geoms = np.flatnonzero(~np.isin(model.body_rootid[model.geom_bodyid], moving) & is_large & is_shown)
    return [geom for geom in geoms.tolist() if shown_rgba(model, model.geom(geom))[3] > 0]


def _turn(random: np.random.Generator, limit_degrees: float) -> NDArray[np.float64]:
    from scipy.spatial.transform import Rotation

    return np.asarray(Rotation.from_rotvec(sizes.vector(random, limit_degrees), degrees=True).as_matrix())
