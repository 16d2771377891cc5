"""PushT: its packages, its rate, and a quicker way from its canvas to a frame."""

from typing import override

import gymnasium
import numpy as np

from ...core.episode.description import Renderer
from ...core.episode.records import Image
from .generic import Adapter

BGRX = (0xFF0000, 0xFF00, 0xFF)  # the masks of red, green and blue


class PushT(Adapter):
    """pygame draws its frames, so none can be skipped."""

    packages = ("gym-pusht", "pymunk", "shapely")
    built_in = True
    shares_process = True

    @override
    def physics_hz(self) -> float:
        return 10.0

    @override
    def choose_gpu(self, number: int) -> None:
        """It needs none."""

    @override
    def attach(self, env: gymnasium.Env) -> None:
        import cv2
        import pygame

        super().attach(env)
        own = self.env.unwrapped._get_img

        # The env transposes the canvas byte by byte, which is half of a step. The same bytes reach the same resize.
        def frame(screen: pygame.Surface, width: int, height: int, render_action: bool = False) -> Image:
            if render_action or screen.get_masks()[:3] != BGRX:
                return own(screen, width, height, render_action)
            canvas = np.asarray(screen.get_buffer()).view(np.uint8).reshape(screen.get_height(), screen.get_width(), 4)
            return np.asarray(cv2.resize(cv2.cvtColor(canvas, cv2.COLOR_BGRA2RGB), (width, height)), np.uint8)

        self.env.unwrapped._get_img = frame

    @override
    def noise_unit(self) -> float:
        return 500.0  # pixels of its canvas, which is 512 wide

    @override
    def renderer(self) -> Renderer:
        return Renderer("pygame")


ADAPTERS = {("gym", "gym_pusht"): PushT}
