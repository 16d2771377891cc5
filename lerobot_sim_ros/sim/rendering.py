"""Switches MuJoCo's drawing off for steps that nobody looks at, and notes which camera drew what."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from ..core.records import Floats, Image
from .calibration import Drawing

if TYPE_CHECKING:  # not every benchmark has MuJoCo
    from mujoco import MjrContext, MjrRect, MjvScene


class RenderGate:
    """Stands between every simulator in this process and MuJoCo's two drawing calls."""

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

    @contextmanager
    def rendering(self, draw: bool, drawings: list[Drawing], skipped: Collection[int] = ()) -> Iterator[None]:
        """Draw or skip within the block. `skipped` are left out by their numbers; the rest go into `drawings`."""
        self.enabled, self.drawings, self._skipped, self._count = draw, drawings, skipped, 0
        try:
            yield
        finally:
            self.enabled, self.drawings, self._scene, self._skipped = True, None, None, ()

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
