"""Adapts the ALOHA benchmark, whose env renders three cameras in every step but returns only one."""

from typing import override

import gymnasium
import numpy as np

from ...core.episode.components import GRIPPER, JOINT
from ...core.episode.records import Image
from ..mujoco.rendering import render_gate
from .generic import Adapter

GRIPPERS = (6, 13)  # The indices of the grippers, whose names look like those of the arm joints.


class Aloha(Adapter):
    """Adapts ALOHA, and speeds it up by rendering only the top camera, which is the one that the env returns."""

    packages = ("gym-aloha", "dm-control", "mujoco")
    built_in = True
    needs_gl = True

    @override
    def physics_hz(self) -> float:
        return 50.0

    @override
    def components(self) -> object:
        arm, gripper = {"role": JOINT, "unit": "radians"}, {"role": GRIPPER, "unit": "fraction"}
        return {f"joint_{number}.pos": gripper if number in GRIPPERS else arm for number in range(14)}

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
