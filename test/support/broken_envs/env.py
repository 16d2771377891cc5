import os
import subprocess
import threading
import time
from pathlib import Path

import mujoco
import numpy as np
from gymnasium import spaces
from reach_arm.env import CAMERAS, ReachEnv


class BrokenArm(ReachEnv):
    def __init__(self, fault):
        super().__init__(*[64 if fault == "depth" else 32] * 2)
        self.fault, self.resets, self.steps = fault, 0, 0
        if fault == "unbuilt":
            print("the licence server is down")
            raise OSError
        self.buffer = np.zeros(3, np.float32)
        if fault == "torch":
            import torch  # noqa: F401
        if fault == "depth":
            self.observation_space["depth"] = spaces.Box(0, 9, (6, 8))
        if fault == "child":
            subprocess.Popen(["sleep", "20"])

    def reset(self, *, seed=None, options=None):
        self.resets, self.steps = self.resets + 1, 0
        offset = {"history": self.resets, "process": os.getpid()}.get(self.fault, 0)
        return super().reset(seed=seed + offset)

    def step(self, action):
        if self.fault == "slow_motion":
            mujoco.mj_step(self.model, self.data, nstep=10)
        if self.fault == "unstable" and self.steps == 3:
            self.data.qvel[:] = 1e12
        if self.fault == "hiccup" and self.steps == 3 and not (mark := Path(os.environ["HICCUP"])).exists():
            mark.touch()
            raise OSError(f"cannot read {mark}")
        self.steps += 1
        observation, reward, terminated, truncated, info = super().step(action)
        if self.fault == "silent":
            del info["is_success"]
        if self.fault == "nan":
            info["is_success"] = float("nan")
        if self.fault == "pixel_reward":
            reward += observation["pixels"]["front"].mean()
        if self.fault == "crash" and self.steps == 3:
            raise FloatingPointError("the solver blew up")
        if self.fault == "drifting" and self.steps == 12:
            observation["agent_pos"] = self.buffer
            threading.Thread(target=self._drift, daemon=True).start()
        terminated |= self.fault == "short" and self.steps == 2
        return observation, reward, terminated, truncated or (self.fault == "early" and self.steps == 10), info

    def _drift(self):
        while True:
            self.buffer += 1
            time.sleep(0.01)

    def _observe(self):
        observation = super()._observe()
        if self.fault == "blank":
            observation["pixels"]["wrist"][:] = 0
        if self.fault == "painted":  # The env renders, but returns a fixed picture.
            observation["pixels"] = {name: np.tri(32, dtype=np.uint8)[..., None].repeat(3, 2) for name in CAMERAS}
        if self.fault == "depth":
            observation["depth"] = np.linspace(0, 1, 48, dtype=np.float32).reshape(6, 8) + self.steps
        if self.fault == "shape":
            observation["agent_pos"] = observation["agent_pos"][:2]
        return observation
