"""Adapts the Meta-World benchmark: checks its task names, and exposes the raw state that its scripted experts read."""

import json
from collections import Counter
from importlib.resources import files
from typing import override

import gymnasium
import numpy as np

from ...core.episode.records import Floats
from ...core.errors import unknown
from ...robot.model import Hand
from ..mujoco.rendering import render_gate
from .generic import Adapter

# In these tasks, the first frame shows the goal at the height at which the previous episode left the puck.
CHAINED = ("push-v3", "push-back-v3")


def _task_names(suite: str) -> list[str]:
    # The file is read instead of importing the module, because a client of an env server may not have Meta-World.
    config = json.loads(files("lerobot.sim.integrations").joinpath("metaworld_config.json").read_bytes())
    return list(config["DIFFICULTY_TO_TASKS"].get(suite, [suite.removeprefix("metaworld-")]))


class MetaWorld(Adapter):
    """Adapts Meta-World. It keeps the raw state, of shape (39,), and avoids copying frames that were not rendered."""

    packages = ("metaworld", "mujoco")
    built_in = True
    needs_gl = True

    @override
    def keyed(self, served: bool) -> bool:
        return True

    @override
    def chained_task_ids(self, suite: str) -> list[int]:
        return [task_id for task_id, name in enumerate(_task_names(suite)) if name in CHAINED]

    @override
    def physics_hz(self) -> float:
        return 80.0

    @override
    def hand(self, fps: float) -> Hand:
        # An action of 1 moves the hand's target by one centimetre in each step. The hand never rotates.
        return Hand((0.01 * fps, None), {"gripper.opening": (1.0, 0.3)})

    @override
    def repeated_starts(self, episodes_each: int) -> str:
        suites = {name.strip() for name in self.settings["task"].split(",")}
        counts = Counter(name for suite in suites for name in _task_names(suite))
        twice = ", ".join(sorted(name for name, count in counts.items() if count > 1))
        return twice and f"The env's task list selects {twice} twice, which would repeat episodes. List each task once."

    @override
    def most_tasks(self) -> int | None:
        names = self.settings["task"].split(",")
        return len(names) if all(name.strip().endswith("-v3") for name in names) else None

    @override
    def prepare(self) -> None:
        from lerobot.sim.integrations.metaworld import DIFFICULTY_TO_TASKS, TASK_DESCRIPTIONS

        choices = [*DIFFICULTY_TO_TASKS, *TASK_DESCRIPTIONS]
        for name in filter(None, map(str.strip, self.settings["task"].split(","))):
            if name not in DIFFICULTY_TO_TASKS and name.removeprefix("metaworld-") not in TASK_DESCRIPTIONS:
                raise unknown("Meta-World task", name, choices)

    @override
    def attach(self, env: gymnasium.Env) -> None:
        import mujoco

        super().attach(env)
        self.env._ensure_env()
        model, everything = self.env._env.model, mujoco.mjtState.mjSTATE_INTEGRATION
        self._built_state = np.empty(mujoco.mj_stateSize(model, everything))
        mujoco.mj_getState(model, self.env._env.data, self._built_state, everything)
        format_observation = self.env._format_raw_obs
        # lerobot's wrapper rotates each frame as it copies it, which costs more than the physics. This blank frame is
        # rotated already, so that its copy is cheap. It is never shown.
        blank = np.zeros(self.env.observation_space["pixels"].shape, np.uint8)[::-1, ::-1]

        # Save the raw state here, because asking for it again would overwrite the previous state that the env keeps.
        def keep_raw(raw: np.ndarray) -> object:
            self._raw = raw
            if render_gate().enabled:
                return format_observation(raw)
            self.env._env.render = lambda: blank
            try:
                return format_observation(raw)
            finally:
                del self.env._env.render

        self.env._format_raw_obs = keep_raw

    @override
    def restore_as_built(self) -> bool:
        import mujoco

        # A reset steps on from the current physics state, which is all that it inherits from the previous episode.
        scene = self.env._env
        mujoco.mj_setState(scene.model, scene.data, self._built_state, mujoco.mjtState.mjSTATE_INTEGRATION)
        return True

    @override
    def skips_rendering(self) -> bool:
        return True

    @override
    def privileged_state(self) -> Floats:
        return np.asarray(self._raw, np.float32)


ADAPTERS = {("metaworld", ""): MetaWorld}
