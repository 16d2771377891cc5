"""Adapts the PushT benchmark: declares its packages and its step rate, and speeds up its rendering."""

from typing import override

import gymnasium
import numpy as np

from ...core.episode.description import Renderer
from ...core.episode.records import Image
from .generic import Adapter

BGRX = (0xFF0000, 0xFF00, 0xFF)  # The bit masks of red, green and blue.


class PushT(Adapter):
    """Adapts PushT. Its frames are rendered by pygame and not by MuJoCo, so rendering cannot be skipped."""

    packages = ("gym-pusht", "pymunk", "shapely")
    built_in = True
    shares_process = True

    @override
    def physics_hz(self) -> float:
        return 10.0

    @override
    def choose_gpu(self, number: int) -> None:
        """Do nothing, because PushT renders without a GPU."""

    @override
    def attach(self, env: gymnasium.Env) -> None:
        import cv2
        import pygame

        super().attach(env)
        original = self.env.unwrapped._get_img

        # The env transposes its canvas byte by byte, which takes half of each step. This gives the same frame faster.
        def frame(screen: pygame.Surface, width: int, height: int, render_action: bool = False) -> Image:
            if render_action or screen.get_masks()[:3] != BGRX:
                return original(screen, width, height, render_action)
            canvas = np.asarray(screen.get_buffer()).view(np.uint8).reshape(screen.get_height(), screen.get_width(), 4)
            return np.asarray(cv2.resize(cv2.cvtColor(canvas, cv2.COLOR_BGRA2RGB), (width, height)), np.uint8)

        self.env.unwrapped._get_img = frame

    @override
    def noise_unit(self) -> float:
        return 500.0  # In pixels of the canvas, which is 512 wide.

    @override
    def renderer(self) -> Renderer:
        return Renderer("pygame")


ADAPTERS = {("gym", "gym_pusht"): PushT}
