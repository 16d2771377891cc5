import os
import subprocess
import threading
import time

import numpy as np
from reach_arm.env import ReachEnv


class BrokenArm(ReachEnv):
    def __init__(self, fault):
        super().__init__(32, 32)
        self.fault, self.resets, self.steps = fault, 0, 0
        self.buffer = np.zeros(3, np.float32)
        if fault == "torch":
            import torch  # noqa: F401
        if fault == "child":
            subprocess.Popen(["sleep", "20"])

    def reset(self, *, seed=None, options=None):
        self.resets, self.steps = self.resets + 1, 0
        offset = {"history": self.resets, "process": os.getpid()}.get(self.fault, 0)
        return super().reset(seed=seed + offset)

    def step(self, action):
        observation, reward, terminated, truncated, info = super().step(action)
        self.steps += 1
        if self.fault == "silent":
            del info["is_success"]
        if self.fault == "pixel_reward":
            reward += observation["pixels"]["front"].mean()
        if self.fault == "crash" and self.steps == 3:
            raise FloatingPointError("the solver blew up")
        if self.fault == "drifting" and self.steps == 12:
            observation["agent_pos"] = self.buffer
            threading.Thread(target=self._drift, daemon=True).start()
        return observation, reward, terminated, truncated or (self.fault == "early" and self.steps == 10), info

    def _drift(self):
        while True:
            self.buffer += 1
            time.sleep(0.01)

    def _observe(self):
        observation = super()._observe()
        if self.fault == "blank":
            observation["pixels"]["wrist"][:] = 0
        if self.fault == "shape":
            observation["agent_pos"] = observation["agent_pos"][:2]
        return observation
