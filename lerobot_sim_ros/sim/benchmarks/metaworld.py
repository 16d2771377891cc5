"""Meta-World: its task names, and the raw state that its scripted experts read."""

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

# These draw the goal of a first frame at the height at which the last episode left the puck.
CHAINED = ("push-v3", "push-back-v3")


def _task_names(suite: str) -> list[str]:
    # Read, not imported: in front of a server, Meta-World need not be installed.
    config = json.loads(files("lerobot.sim.integrations").joinpath("metaworld_config.json").read_bytes())
    return list(config["DIFFICULTY_TO_TASKS"].get(suite, [suite.removeprefix("metaworld-")]))


class MetaWorld(Adapter):
    """Keeps the raw state, of shape (39,), and copies no frame that is not drawn."""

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
        return twice and f"The tasks select {twice} twice, so the same episodes would count twice. Name each once."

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
        self._new_state = np.empty(mujoco.mj_stateSize(model, everything))
        mujoco.mj_getState(model, self.env._env.data, self._new_state, everything)
        format_observation = self.env._format_raw_obs
        # The wrapper turns each frame round as it copies it, which costs more than the physics. This one
        # comes out contiguous, and is never shown.
        blank = np.zeros(self.env.observation_space["pixels"].shape, np.uint8)[::-1, ::-1]

        # Asking the simulator for its observation again would shift the previous frame that it holds.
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
    def make_new(self) -> bool:
        import mujoco

        # A reset starts by stepping on from the present physics. That is all that it takes from the episode before.
        scene = self.env._env
        mujoco.mj_setState(scene.model, scene.data, self._new_state, mujoco.mjtState.mjSTATE_INTEGRATION)
        return True

    @override
    def skips_rendering(self) -> bool:
        return True

    @override
    def privileged_state(self) -> Floats:
        return np.asarray(self._raw, np.float32)


ADAPTERS = {("metaworld", ""): MetaWorld}
