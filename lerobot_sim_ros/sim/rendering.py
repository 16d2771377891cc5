"""Switches MuJoCo's drawing off for steps that nobody looks at, and notes which camera drew what."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from ..errors import UsageError
from .calibration import Shot


def default_to_egl() -> None:
    """Must run before MuJoCo is imported: its own default needs a display."""
    os.environ.setdefault("MUJOCO_GL", "egl")


def require_gl() -> None:
    hook, sys.unraisablehook = sys.unraisablehook, lambda _: None  # a context that failed also fails to be deleted
    try:
        import mujoco

        context = mujoco.GLContext(16, 16)
        context.make_current()
        context.free()
        reason = ""
    except Exception as error:
        reason = str(error) or repr(error)
    sys.unraisablehook = hook
    if reason:
        raise UsageError(
            f"MuJoCo cannot open an OpenGL context with MUJOCO_GL={os.environ.get('MUJOCO_GL')} ({reason}). "
            "On Debian or Ubuntu: apt-get install libegl1 libgl1 libgl1-mesa-dri libegl-mesa0, and set MUJOCO_GL=egl."
        )


class Shutter:
    """Stands between every simulator in this process and MuJoCo's two drawing calls."""

    def __init__(self) -> None:
        import mujoco

        self.open = True
        self.shots: list[Shot] | None = None  # a list while cameras are being noted
        self._render, self._read_pixels = mujoco.mjr_render, mujoco.mjr_readPixels
        self._scene: Any = None
        for module in (mujoco, mujoco._render):  # mujoco.Renderer calls the second's
            module.mjr_render, module.mjr_readPixels = self._on_render, self._on_read_pixels

    @contextmanager
    def exposure(self, draw: bool, shots: list[Shot]) -> Iterator[None]:
        self.open, self.shots = draw, shots
        try:
            yield
        finally:
            self.open, self.shots, self._scene = True, None, None

    def _on_render(self, viewport: Any, scn: Any, con: Any) -> None:
        if self.open:
            self._render(viewport, scn, con)
            self._scene = scn

    def _on_read_pixels(self, rgb: Any, depth: Any, viewport: Any, con: Any) -> None:
        if not self.open:
            return
        self._read_pixels(rgb, depth, viewport, con)
        if self.shots is not None and self._scene is not None and rgb is not None:
            self.shots.append(Shot.of(self._scene, rgb.reshape(viewport.height, viewport.width, 3)))


@cache
def shutter() -> Shutter:
    return Shutter()
