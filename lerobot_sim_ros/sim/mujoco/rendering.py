"""Hooks into MuJoCo's rendering to skip unneeded frames, capture rendered frames, and apply visual changes."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ...core.episode.records import Floats, Image
from .calibration import RawFrame

if TYPE_CHECKING:  # Not every benchmark has MuJoCo.
    from mujoco import MjData, MjModel, MjrContext, MjrRect, MjvCamera, MjvOption, MjvPerturb, MjvScene


@dataclass(frozen=True)
class View:
    """Describes the camera view that MuJoCo is about to render."""

    model: MjModel
    data: MjData
    camera: int  # The camera's id in the model, or -1 for a camera that the model does not define.
    groups: NDArray[np.uint8]  # For each group of geoms, whether it is shown.


# Returns a context manager that changes the world's appearance while MuJoCo builds the scene for a view.
type Staging = Callable[[View], AbstractContextManager[None]]


class RenderGate:
    """Wraps MuJoCo's rendering functions in this process, so that frames can be skipped, captured or altered."""

    def __init__(self) -> None:
        import mujoco

        self.enabled = True
        self.raw_frames: list[RawFrame] | None = None  # This is None outside a `rendering` block.
        self._render, self._read_pixels = mujoco.mjr_render, mujoco.mjr_readPixels
        self._scene: MjvScene | None = None
        self._skipped: Collection[int] = ()
        self._count = 0  # The number of frames that were read in this block, including skipped frames.
        for module in (mujoco, mujoco._render):  # mujoco.Renderer calls the functions in mujoco._render.
            module.mjr_render, module.mjr_readPixels = self._on_render, self._on_read_pixels
        self._update_scene = mujoco.mjv_updateScene
        self._staging: Staging | None = None
        for module in (mujoco, mujoco._functions):
            module.mjv_updateScene = self._on_update_scene

    @contextmanager
    def rendering(
        self, enabled: bool, raw_frames: list[RawFrame], skipped: Collection[int], staging: Staging | None
    ) -> Iterator[None]:
        """Control MuJoCo's rendering inside the `with` block.

        Args:
            enabled: Whether to render at all.
            raw_frames: The list to which each rendered frame is appended.
            skipped: The frames to skip, by their position in the order of rendering.
            staging: Visual changes to apply to each view, or None.
        """
        self.enabled, self.raw_frames, self._skipped, self._count = enabled, raw_frames, skipped, 0
        self._staging = staging
        try:
            yield
        finally:
            self.enabled, self.raw_frames, self._scene, self._skipped = True, None, None, ()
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
        if self.raw_frames is not None and self._scene is not None and rgb is not None:
            self.raw_frames.append(RawFrame.of(self._scene, rgb.reshape(viewport.height, viewport.width, 3)))


@cache
def render_gate() -> RenderGate:
    """Return this process's only `RenderGate`. The first call installs its wrappers around MuJoCo's functions."""
    return RenderGate()
