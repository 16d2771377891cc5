"""ALOHA draws three cameras on every step and keeps one."""

from typing import Any

import numpy as np

from ...records import Image
from ..rendering import shutter
from .generic import Adapter


class Aloha(Adapter):
    packages = ("gym-aloha", "dm-control", "mujoco")
    needs_gl = True

    def physics_hz(self) -> float:
        return 50.0

    def attach(self, env: Any) -> None:
        super().attach(env)
        physics = env.unwrapped._env.physics
        render = physics.render

        def render_kept(height: int, width: int, camera_id: str) -> Image:
            if camera_id == "top" and shutter().open:
                return render(height=height, width=width, camera_id=camera_id)
            return np.empty((height, width, 3), np.uint8)

        physics.render = render_kept

    def skips_rendering(self) -> bool:
        return True
