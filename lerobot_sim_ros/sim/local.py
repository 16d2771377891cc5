"""Runs a simulator inside this process."""

import importlib
import importlib.metadata
import sys
from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from typing import Any, override

import gymnasium
import numpy as np
from lerobot.sim import LocalVectorEnv, SimSettings

from ..core.episode.records import EpisodeKey, Floats
from .mujoco.graphics import require_gl
from .mujoco.physics import StepReport, physics_watch
from .mujoco.rendering import RenderGate, Staging, render_gate
from .simulator import Block, LerobotSimulator, VectorEnv


class LocalSimulator(LerobotSimulator):
    """Runs a simulator in this process, where MuJoCo's rendering can be skipped and its physics can be monitored."""

    _render_gate: RenderGate | None = None

    def _prepare(self) -> None:
        for plugin in self.benchmark.plugins:
            importlib.import_module(plugin)
        if self.adapter.needs_gl:
            # If MuJoCo is not installed, report the missing extra, and not a missing OpenGL.
            importlib.metadata.version("mujoco")
            require_gl()
        self.adapter.prepare()

    def _open(self, suite: str | None, task_id: int | None) -> VectorEnv:
        with self._building():
            env = LocalVectorEnv(SimSettings(**self.benchmark.sim), 1, suite, task_id, descriptor=self._first)
            (self.step_limit,) = env.call("_max_episode_steps")  # This call builds the simulator.
        self.adapter.attach(env._envs[0])
        if not self.adapter.built_in:
            self._watch_for_success(env._envs[0])
        if "mujoco" in sys.modules:
            self._render_gate = render_gate()
        return env

    def _watch_for_success(self, env: gymnasium.Env) -> None:
        """Wrap `env.step` to record whether its info reports success, and to reject a value that is not a boolean.

        lerobot would count a missing `is_success` as a failure, and NaN as a success.
        """
        step = env.step

        def monitored_step(action: Floats) -> Any:
            result = step(action)
            success = result[4].get("is_success", result[4].get("success"))
            if success is not None and not np.isin(success, (0, 1)).all():
                raise ValueError(f"the env's is_success is {success!r}, which is neither true nor false")
            self.reported_success.add(success is not None)
            return result

        env.step = monitored_step  # type: ignore[method-assign]

    @override
    def close(self) -> None:
        was_built = self._env is not None
        try:
            super().close()
        finally:
            if was_built:
                self.adapter.detach()

    def _bounds(self) -> gymnasium.spaces.Box:
        return getattr(self.adapter.env, "single_action_space", self.adapter.env.action_space)

    def _rendering(self, images: bool, staging: Staging | None, skipped: Collection[int] = ()) -> Block:
        self._raw_frames = []
        if self._render_gate is None:
            return nullcontext()
        enabled = images or not self.adapter.skips_rendering()
        return self._render_gate.rendering(enabled, self._raw_frames, skipped, staging)

    def _watching(self) -> AbstractContextManager[StepReport]:
        return physics_watch().watching() if self._render_gate else super()._watching()

    def _before_reset(self, key: EpisodeKey) -> None:
        self.adapter.before_reset(key, self._render_gate)

    @property
    @override
    def is_local_mujoco(self) -> bool:
        return self._render_gate is not None
