"""LIBERO: start states by episode index, its assets, and a reset that draws one step, not fourteen."""

import os
import re
import tempfile
from collections.abc import Collection, Hashable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import override
from unittest.mock import patch

import gymnasium

from ...core.episode.records import EpisodeKey
from ...core.errors import UsageError
from ...core.settings import Json
from ...robot.model import Hand
from ..mujoco.graphics import DEVICE_VARIABLE
from ..mujoco.rendering import RenderGate
from .generic import Adapter
from .robosuite_scene import KeptScene

STORED_STARTS = 50  # of each task
PHYSICS_STEP_S = 0.002  # robosuite's


class LiberoFamily(Adapter):
    """What LIBERO shares with the benchmarks that lerobot builds on its env."""

    recording_defaults: Mapping[str, object] = {"init_states": False}
    has_two_looks = True
    visible_groups = (1,)

    def __init__(self, settings: Json) -> None:
        super().__init__(settings)
        self.stored_starts = STORED_STARTS if settings.get("kwargs", {}).get("init_states", True) else None

    @override
    def with_look_of_demonstrations(self) -> AbstractContextManager[object]:
        """MuJoCo 3.3.3 began to read a PNG's colour space, which darkens the textures that name one."""
        from robosuite.models.base import MujocoXML

        get_xml = MujocoXML.get_xml
        return patch.object(MujocoXML, "get_xml", lambda model: _with_linear_textures(get_xml(model)))

    @override
    def physics_hz(self) -> float:
        asked = (self.settings["kwargs"].get("gym_kwargs") or {}).get("control_freq", 20)
        return 1 / (max(1, int(1 / asked / PHYSICS_STEP_S)) * PHYSICS_STEP_S)  # robosuite rounds down

    @override
    def hand(self, fps: float) -> Hand:
        # These speeds are measured. An action of 1 asks for 5 cm and 0.5 rad, and the arm covers a quarter of that.
        speeds = (0.256, 2.3) if fps == 20 else (None, None)
        return Hand(speeds, {"gripper.left.pos": (0.04, 0.0), "gripper.right.pos": (-0.04, 0.0)})

    @override
    def most_tasks(self) -> int | None:
        task_ids = (self.settings["kwargs"].get("gym_kwargs") or {}).get("task_ids")
        return len(task_ids) * len(self.settings["task"].split(",")) if task_ids else None

    @override
    def repeated_starts(self, episodes_each: int) -> str:
        if not self.stored_starts or episodes_each <= STORED_STARTS:
            return ""
        return (
            f"Each task has {STORED_STARTS} stored start states, so of {episodes_each} episodes the later ones would "
            f"repeat the earlier. Run {STORED_STARTS} at most, or sample new starts with the env's init_states=false."
        )

    @override
    def start_of(self, key: EpisodeKey) -> Hashable:
        return (key.task, "stored", key.episode_index % STORED_STARTS) if self.stored_starts else super().start_of(key)


def _with_linear_textures(xml: str) -> str:
    return re.sub(r"<texture (?![^>]*colorspace=)", '<texture colorspace="linear" ', xml)


class Libero(LiberoFamily):
    """LIBERO itself, which runs locally."""

    packages = ("hf-libero", "robosuite", "mujoco")
    built_in = True
    needs_gl = True
    imports_torch = True  # its start states are torch pickles

    @override
    def keyed(self, served: bool) -> bool:
        # A server picks the start state by its own reset counter, and a soft reset keeps parts of the last scene.
        return not served and bool((self.settings["kwargs"].get("gym_kwargs") or {}).get("hard_reset", True))

    @override
    def prepare(self) -> None:
        # The first import writes its settings into the home folder, which a container or a job may not allow.
        home = Path(os.path.expanduser("~"))
        if "LIBERO_CONFIG_PATH" not in os.environ and not (home / ".libero").exists() and not os.access(home, os.W_OK):
            self._settings_folder = tempfile.TemporaryDirectory()
            os.environ["LIBERO_CONFIG_PATH"] = self._settings_folder.name
        # robosuite takes CUDA's numbers for EGL's, and refuses an EGL device whose number is not among them.
        os.environ.setdefault(DEVICE_VARIABLE, "0")
        with patch.dict(os.environ, CUDA_VISIBLE_DEVICES=""):
            import robosuite  # noqa: F401
        from libero.libero import get_assets_path

        # This downloads the assets on first use, and returns an empty folder if that fails.
        if not (Path(get_assets_path()) / "scenes").is_dir():
            raise UsageError(
                "LIBERO's assets are missing and could not be downloaded. On a machine that reaches the Hub, run: "
                "hf download lerobot/libero-assets --repo-type dataset --local-dir ~/.cache/libero/assets"
            )

    @override
    def attach(self, env: gymnasium.Env) -> None:
        super().attach(env)
        self._scene = KeptScene()

    @override
    def detach(self) -> None:
        self._scene.close()

    @override
    def skips_rendering(self) -> bool:
        return True

    @override
    def bodies_of_interest(self) -> Collection[str]:
        return [f"{name}_main" for name in self.env._env.obj_of_interest]

    @override
    def before_reset(self, key: EpisodeKey, render_gate: RenderGate | None) -> None:
        self.env.init_state_id = key.episode_index
        if render_gate is None or not render_gate.enabled or not self.env.num_steps_wait:
            return
        # The frames that count are drawn inside the last of the steps that let the scene settle.
        render_gate.enabled = False
        self.env._ensure_env()
        scene, steps_left = self.env._env, self.env.num_steps_wait

        def settle(action: list[float]) -> object:
            nonlocal steps_left
            steps_left -= 1
            if steps_left == 0:
                del scene.step
                render_gate.enabled = True
            return type(scene).step(scene, action)

        scene.step = settle


ADAPTERS = {("libero", ""): Libero, ("libero_plus", ""): LiberoFamily, ("robocerebra", ""): LiberoFamily}
