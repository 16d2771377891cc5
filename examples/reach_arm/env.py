"""Defines a Gymnasium env in which a three-joint arm must touch a red ball with its tip."""

from pathlib import Path

import gymnasium
import mujoco
import numpy as np
from gymnasium import spaces

FPS = 20
CAMERAS = ("front", "wrist")
HOME = (0.0, 1.4, -1.4)  # Joint angles, in radians.
TOUCHING = 0.03  # The distance that counts as success, in metres.


class ReachEnv(gymnasium.Env):
    # render_on_demand promises that only the images depend on rendering, so the sim may skip frames that no node needs.
    metadata = {"render_modes": [], "render_fps": FPS, "render_on_demand": True}  # noqa: RUF012

    def __init__(self, height: int = 96, width: int = 128) -> None:
        self.model = mujoco.MjModel.from_xml_path(str(Path(__file__).with_name("arm.xml")))
        self.data = mujoco.MjData(self.model)
        self._renderer = mujoco.Renderer(self.model, height, width)
        self.action_space = spaces.Box(*self.model.actuator_ctrlrange.T.astype(np.float32))
        cameras = {name: spaces.Box(0, 255, (height, width, 3), np.uint8) for name in CAMERAS}
        self.observation_space = spaces.Dict(pixels=spaces.Dict(cameras), agent_pos=spaces.Box(-np.pi, np.pi, (3,)))

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        super().reset(seed=seed)
        mujoco.mj_resetData(self.model, self.data)  # Reset everything, so that no earlier episode has an effect.
        self.data.qpos[:] = self.data.ctrl[:] = HOME
        self.data.mocap_pos[0] = self.np_random.uniform([0.25, -0.2, 0.05], [0.38, 0.2, 0.2])
        mujoco.mj_forward(self.model, self.data)
        return self._observe(), {"is_success": False}

    def step(self, action: np.ndarray) -> tuple[dict, float, bool, bool, dict]:
        self.data.ctrl[:] = action
        mujoco.mj_step(self.model, self.data, nstep=round(1 / FPS / self.model.opt.timestep))
        mujoco.mj_forward(self.model, self.data)
        distance = float(np.linalg.norm(self.data.site("tip").xpos - self.data.mocap_pos[0]))
        success = distance < TOUCHING
        return self._observe(), -distance, success, False, {"is_success": success, "metrics": {"distance_m": distance}}

    def privileged_state(self) -> np.ndarray:
        """Return the joint angles followed by the ball's position. Only the scripted expert sees these values."""
        return np.concatenate([self.data.qpos, self.data.mocap_pos[0]])

    def close(self) -> None:
        self._renderer.close()

    def _observe(self) -> dict:
        pixels = {}
        for name in CAMERAS:
            self._renderer.update_scene(self.data, name)
            pixels[name] = self._renderer.render()  # The top row comes first, and the image is not mirrored.
        return {"pixels": pixels, "agent_pos": self.data.qpos.astype(np.float32)}
