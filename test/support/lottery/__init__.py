"""This env has PushT's shapes and no physics. A checkpoint's mean action sets its success rate."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Lottery(gymnasium.Env):
    action_space = spaces.Box(0, 512, (2,))
    observation_space = spaces.Dict(pixels=spaces.Box(0, 255, (96, 96, 3), np.uint8), agent_pos=action_space)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._ticket, self._steps = self.np_random.uniform(0, 10_000), 0
        return self._observe(), {"is_success": False}

    def step(self, action):
        self._steps += 1
        over = self._steps == 2
        return self._observe(), float(self._steps), over, False, {"is_success": over and action[0] > self._ticket}

    def _observe(self):
        return {"pixels": np.full((96, 96, 3), 100 * self._steps, np.uint8), "agent_pos": np.full(2, 256, np.float32)}


gymnasium.register("lottery/Draw-v0", entry_point=Lottery, max_episode_steps=9)
