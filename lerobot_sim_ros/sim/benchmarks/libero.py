"""Adapts the LIBERO benchmark: selects start states by episode index, checks the assets, and speeds up resets.

A reset renders only its last step, instead of all fourteen.
"""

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

STORED_STARTS = 50  # The number of stored start states of each task.
PHYSICS_STEP_S = 0.002  # The physics time step of robosuite.


class LiberoFamily(Adapter):
    """Adapts LIBERO and the benchmarks that lerobot builds on LIBERO's env, such as LIBERO-plus."""

    recording_defaults: Mapping[str, object] = {"init_states": False}
    has_two_looks = True
    visible_groups = (1,)

    def __init__(self, settings: Json) -> None:
        super().__init__(settings)
        self.stored_starts = STORED_STARTS if settings.get("kwargs", {}).get("init_states", True) else None
        self._gym_kwargs = settings.get("kwargs", {}).get("gym_kwargs") or {}

    @override
    def with_look_of_demonstrations(self) -> AbstractContextManager[object]:
        """Return a context manager that keeps the env's textures as bright as in LIBERO's demonstration data.

        It makes robosuite load textures with a linear colour space. Since version 3.3.3, MuJoCo would otherwise use the
        colour space that a PNG declares, which darkens the texture.
        """
        from robosuite.models.base import MujocoXML

        get_xml = MujocoXML.get_xml
        return patch.object(MujocoXML, "get_xml", lambda model: _with_linear_textures(get_xml(model)))

    @override
    def physics_hz(self) -> float:
        asked = self._gym_kwargs.get("control_freq", 20)
        return 1 / (max(1, int(1 / asked / PHYSICS_STEP_S)) * PHYSICS_STEP_S)  # robosuite rounds down.

    @override
    def hand(self, fps: float) -> Hand:
        # These speeds were measured. An action of 1 asks for 5 cm and 0.5 rad, and the arm moves a quarter of that.
        speeds = (0.256, 2.3) if fps == 20 else (None, None)
        return Hand(speeds, {"gripper.left.pos": (0.04, 0.0), "gripper.right.pos": (-0.04, 0.0)})

    @override
    def most_tasks(self) -> int | None:
        task_ids = self._gym_kwargs.get("task_ids")
        return len(task_ids) * len(self.settings["task"].split(",")) if task_ids else None

    @override
    def repeated_starts(self, episodes_each: int) -> str:
        if not self.stored_starts or episodes_each <= STORED_STARTS:
            return ""
        return (
            f"Each task has {STORED_STARTS} stored start states, so {episodes_each} episodes would repeat some. Run "
            f"{STORED_STARTS} episodes at most, or set the env's init_states=false to sample new start states."
        )

    @override
    def start_of(self, key: EpisodeKey) -> Hashable:
        return (key.task, "stored", key.episode_index % STORED_STARTS) if self.stored_starts else super().start_of(key)


def _with_linear_textures(xml: str) -> str:
    return re.sub(r"<texture (?![^>]*colorspace=)", '<texture colorspace="linear" ', xml)


class Libero(LiberoFamily):
    """Adapts the original LIBERO benchmark, which is built in and can run locally."""

    packages = ("hf-libero", "robosuite", "mujoco")
    built_in = True
    needs_gl = True
    imports_torch = True  # The start states are stored as torch pickles.

    @override
    def keyed(self, served: bool) -> bool:
        # A server picks the start state by its own reset counter, and a soft reset keeps parts of the last scene.
        return not served and bool(self._gym_kwargs.get("hard_reset", True))

    @override
    def prepare(self) -> None:
        # LIBERO's first import writes settings to the home folder, which may be read-only in a container or a job.
        home = Path(os.path.expanduser("~"))
        if "LIBERO_CONFIG_PATH" not in os.environ and not (home / ".libero").exists() and not os.access(home, os.W_OK):
            self._settings_folder = tempfile.TemporaryDirectory()
            os.environ["LIBERO_CONFIG_PATH"] = self._settings_folder.name
        # robosuite confuses CUDA's device numbers with EGL's, and rejects an EGL device that is not a visible CUDA one.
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
        # A reset takes several steps to let the scene settle. Only the frames of the last step are used.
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
