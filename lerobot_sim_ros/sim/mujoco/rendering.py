"""Switches MuJoCo's drawing off where nobody looks, notes which camera drew what, and lets a condition change it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ...core.episode.records import Floats, Image
from .calibration import Drawing

if TYPE_CHECKING:  # not every benchmark has MuJoCo
    from mujoco import MjData, MjModel, MjrContext, MjrRect, MjvCamera, MjvOption, MjvPerturb, MjvScene


@dataclass(frozen=True)
class View:
    """A picture that MuJoCo is about to lay out."""

    model: MjModel
    data: MjData
    camera: int  # its number in the model; -1 for one that is not the model's
    groups: NDArray[np.uint8]  # for each group of geoms, whether it is shown


type Staging = Callable[[View], AbstractContextManager[None]]  # changes the world for as long as that takes


class RenderGate:
    """Stands between every simulator in this process and MuJoCo's drawing calls."""

    def __init__(self) -> None:
        import mujoco

        self.enabled = True
        self.drawings: list[Drawing] | None = None  # a list while cameras are being noted
        self._render, self._read_pixels = mujoco.mjr_render, mujoco.mjr_readPixels
        self._scene: MjvScene | None = None
        self._skipped: Collection[int] = ()
        self._count = 0  # of the drawings that were read in this block, skipped ones too
        for module in (mujoco, mujoco._render):  # mujoco.Renderer calls the second's
            module.mjr_render, module.mjr_readPixels = self._on_render, self._on_read_pixels
        self._update_scene = mujoco.mjv_updateScene
        self._staging: Staging | None = None
        for module in (mujoco, mujoco._functions):
            module.mjv_updateScene = self._on_update_scene

    @contextmanager
    def rendering(
        self, draw: bool, drawings: list[Drawing], skipped: Collection[int] = (), staging: Staging | None = None
    ) -> Iterator[None]:
        """Draw or skip within the block. `skipped` are left out by their numbers; the rest go into `drawings`."""
        self.enabled, self.drawings, self._skipped, self._count = draw, drawings, skipped, 0
        self._staging = staging
        try:
            yield
        finally:
            self.enabled, self.drawings, self._scene, self._skipped = True, None, None, ()
            self._staging = None

    def _on_update_scene(
        self, m: MjModel, d: MjData, opt: MjvOption, pert: MjvPerturb, cam: MjvCamera, catmask: int, scn: MjvScene
    ) -> None:
        import mujoco

        camera = cam.fixedcamid if cam.type == mujoco.mjtCamera.mjCAMERA_FIXED else -1
        with self._staging(View(m, d, camera, opt.geomgroup)) if self._staging and self.enabled else nullcontext():
            self._update_scene(m, d, opt, pert, cam, catmask, scn)

    def _on_render(self, viewport: MjrRect, scn: MjvScene, con: MjrContext) -> None:
        if self.enabled and self._count not in self._skipped:
            self._render(viewport, scn, con)
            self._scene = scn

    def _on_read_pixels(self, rgb: Image | None, depth: Floats | None, viewport: MjrRect, con: MjrContext) -> None:
        if not self.enabled:
            return
        self._count += 1
        if self._count - 1 in self._skipped:
            return
        self._read_pixels(rgb, depth, viewport, con)
        if self.drawings is not None and self._scene is not None and rgb is not None:
            self.drawings.append(Drawing.of(self._scene, rgb.reshape(viewport.height, viewport.width, 3)))


@cache
def render_gate() -> RenderGate:
    """The one of this process."""
    return RenderGate()
