"""LIBERO: start states by episode index, its assets, and a reset that draws one step, not fourteen."""

from pathlib import Path
from typing import Any

from ...errors import UsageError
from ...records import EpisodeKey
from ..rendering import Shutter
from .generic import Adapter


class Libero(Adapter):
    packages = ("hf-libero", "robosuite", "mujoco")
    needs_gl = True
    imports_torch = True  # its start states are torch pickles

    def keyed(self, served: bool) -> bool:
        # A server picks the start state by its own reset counter, and a soft reset keeps parts of the last scene.
        return not served and bool((self.settings["kwargs"].get("gym_kwargs") or {}).get("hard_reset", True))

    def prepare(self) -> None:
        from libero.libero import get_assets_path

        # This downloads the assets on first use, and returns an empty folder if that fails.
        if not (Path(get_assets_path()) / "scenes").is_dir():
            raise UsageError(
                "LIBERO's assets are missing and could not be downloaded. On a machine that reaches the Hub, run: "
                "hf download lerobot/libero-assets --repo-type dataset --local-dir ~/.cache/libero/assets"
            )

    def skips_rendering(self) -> bool:
        return True

    def before_reset(self, key: EpisodeKey, shutter: Shutter | None) -> None:
        self.env.init_state_id = key.episode_index
        if shutter is None or not shutter.open or not self.env.num_steps_wait:
            return
        # The frames that count are drawn inside the last of the steps that let the scene settle.
        shutter.open = False
        self.env._ensure_env()
        scene, steps_left = self.env._env, self.env.num_steps_wait

        def settle(action: Any) -> Any:
            nonlocal steps_left
            steps_left -= 1
            if steps_left == 0:
                del scene.step
                shutter.open = True
            return type(scene).step(scene, action)

        scene.step = settle
