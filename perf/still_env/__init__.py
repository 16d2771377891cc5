"""Defines an env that does no work and has one 480 x 640 camera, so that only the ROS round trip is timed."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces


class StillEnv(gymnasium.Env):
    action_space = spaces.Box(0, 512, (2,))
    observation_space = spaces.Dict(pixels=spaces.Box(0, 255, (480, 640, 3), np.uint8), agent_pos=action_space)

    def reset(self, **_: Any) -> tuple[dict, dict]:
        self._observation = self.observation_space.sample()
        return self._observation, {}

    def step(self, action: np.ndarray) -> tuple[dict, float, bool, bool, dict]:
        return self._observation, 0.0, False, False, {"is_success": False}


gymnasium.register("gym_still/Still-v0", entry_point=StillEnv, max_episode_steps=1000)
