"""ALOHA draws three cameras on every step and keeps one."""

from typing import override

import gymnasium
import numpy as np

from ...core.records import Image
from ..rendering import render_gate
from .generic import Adapter


class Aloha(Adapter):
    """Draws only the camera that is kept."""

    packages = ("gym-aloha", "dm-control", "mujoco")
    built_in = True
    needs_gl = True

    @override
    def physics_hz(self) -> float:
        return 50.0

    @override
    def attach(self, env: gymnasium.Env) -> None:
        super().attach(env)
        physics = self.env.unwrapped._env.physics
        render = physics.render

        def render_kept(height: int, width: int, camera_id: str) -> Image:
            if camera_id == "top" and render_gate().enabled:
                return render(height=height, width=width, camera_id=camera_id)
            return np.empty((height, width, 3), np.uint8)

        physics.render = render_kept

    @override
    def skips_rendering(self) -> bool:
        return True


ADAPTERS = {("gym", "gym_aloha"): Aloha}
