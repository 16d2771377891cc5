"""Defines `Adapter`, the base class for benchmark-specific code. Its defaults work for any Gymnasium env.

A benchmark that needs something else has a subclass in its own module.
"""

import sys
from collections.abc import Collection, Hashable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from ...core.episode.description import Renderer
from ...core.episode.records import EpisodeKey, Floats
from ...core.settings import Json
from ...core.system.sources import Source, files_in_settings, source_of
from ...robot.model import Hand
from ..mujoco.graphics import choose_device, opengl_renderer
from ..mujoco.rendering import RenderGate


class Adapter:
    """Supplies the facts about a simulator that lerobot does not provide. The defaults are safe for any simulator."""

    packages: tuple[str, ...] = ()  # The packages whose version can change an episode.
    built_in = False  # The settings name no code to import, so it is safe to take them from a bag.
    needs_gl = False
    imports_torch = False
    shares_process = False  # Several envs of this benchmark can run in one process without disturbing each other.
    # The default env flags for `record`, which keep recorded episodes distinct from those that `eval` scores.
    recording_defaults: Mapping[str, object] = {}
    has_two_looks = False  # lerobot-eval renders this benchmark differently from its demonstrations.
    stored_starts: int | None = None  # The number of start states of a task. None if every seed gives a new one.
    visible_groups: tuple[int, ...] = (0, 1, 2)  # The MuJoCo geom groups that the cameras show.

    def __init__(self, settings: Json) -> None:
        self.settings = settings  # The keyword arguments of lerobot's SimSettings.
        self.env: Any = None  # The benchmark's own env object. Adapters use its private attributes.

    def keyed(self, served: bool) -> bool:
        """Return whether an episode depends only on its task, index and seed, and not on earlier episodes.

        By default, this is true for a Gymnasium env and for a local EnvHub env. It is false for any other simulator,
        which might pick start states by counting its resets. `served` says whether the simulator runs in an env server.
        """
        return self.settings["type"] == "gym" or (self.settings["type"] == "envhub" and not served)

    def chained_task_ids(self, suite: str) -> list[int]:
        """Return the ids of the suite's tasks in which an episode's first camera frame depends on the previous episode.

        Nothing else in these episodes depends on the previous episode.
        """
        return []

    def most_tasks(self) -> int | None:
        """Return how many tasks the settings select, or None if that is not known without building the simulator."""
        return 1 if self.settings["type"] == "gym" else None

    def physics_hz(self) -> float | None:
        """Return the real number of env steps in one second of sim time, or None if it has to be measured."""
        return None

    def hand(self, fps: float) -> Hand:
        """Return what is known about the end effector's speeds and the gripper's travel."""
        return Hand()

    def repeated_starts(self, episodes_each: int) -> str:
        """Return a message if `episodes_each` episodes of each task would repeat a start state, or else "".

        The message gives the cause and says how to avoid it.
        """
        return ""

    def components(self) -> object:
        """Return the roles and units that the env declares for its state and action components, by component name."""
        return self.env.metadata.get("components", {}) if self.env else {}

    def source(self, plugins: Collection[str]) -> Source:
        """Find and hash the code and model files of a benchmark that is not built in. Call this after `attach`."""
        options = self.settings.get("kwargs") or {}
        packages, scripts = {name.partition(".")[0] for name in plugins}, []
        if self.settings["type"] == "envhub":
            from lerobot.sim.integrations import envhub

            hub = options["hub_path"], options["trust_remote_code"], options.get("hub_cache_dir")
            scripts.append(Path(envhub._download_hub_file(*hub)[2]))
        elif self.settings["type"] == "gym":
            packages.add(type(self.env.unwrapped).__module__.partition(".")[0])
        return source_of(packages, scripts, files_in_settings(_leaves("", options)))

    def start_of(self, key: EpisodeKey) -> Hashable:
        """Return a value that identifies an episode's start state, and so is equal for episodes that start the same."""
        return key.task, key.seed

    def choose_gpu(self, number: int) -> None:
        """Choose the GPU on which the run's sim process `number` renders. Call this before building the env."""
        choose_device(number)

    def prepare(self) -> None:
        """Prepare for building the env, and raise a UsageError if the settings cannot run on this machine."""

    def with_look_of_demonstrations(self) -> AbstractContextManager[object]:
        """Return a context manager for building the env so that its frames look like the benchmark's training data."""
        return nullcontext()

    def attach(self, env: gymnasium.Env) -> None:
        """Store the newly built env of a task. Subclasses also patch the env here."""
        self.env = env

    def detach(self) -> None:
        """Release whatever `attach` set up. This is called after the env has been closed."""

    def skips_rendering(self) -> bool:
        """Return whether rendering may be skipped in steps whose images nobody needs.

        An env might compute its state or its reward from pixels, so it must opt in with `metadata["render_on_demand"]`.
        """
        return bool(self.env.metadata.get("render_on_demand"))

    def renderer(self) -> Renderer:
        """Return the graphics driver or library that renders the env's frames."""
        return opengl_renderer() if "mujoco" in sys.modules else Renderer()

    def restore_as_built(self) -> bool:
        """Restore the env to its newly built state, if that is faster than a rebuild. Return whether it was done."""
        return False

    def before_reset(self, key: EpisodeKey, render_gate: RenderGate | None) -> None:
        """Prepare the env for the next reset, for example by choosing a start state that the seed does not set."""

    def noise_unit(self) -> float:
        """Return how many of the env's own units make one metre or one radian.

        This scales the noise on the state and action components that declare no unit.
        """
        return float(self.env.metadata.get("noise_unit", 1)) if self.env else 1.0

    def bodies_of_interest(self) -> Collection[str]:
        """Return the names of the MuJoCo bodies that the current task is about. The `push` condition prefers these."""
        return ()

    def privileged_state(self) -> Floats:
        """Return the simulator's internal state that a scripted expert reads, as one flat vector."""
        return np.asarray(self.env.get_wrapper_attr("privileged_state")(), np.float32)

    def declares_limit(self) -> bool:
        """Return whether the env declares its own limit on the number of steps in an episode."""
        return bool(self.env.has_wrapper_attr("_max_episode_steps"))


def _leaves(name: str, tree: object) -> Iterator[tuple[str, object]]:
    if isinstance(tree, Mapping | list):
        for key, branch in tree.items() if isinstance(tree, Mapping) else ((name, item) for item in tree):
            yield from _leaves(str(key), branch)
    else:
        yield name, tree
