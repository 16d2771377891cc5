"""What any Gymnasium env gets. A benchmark's own module overrides what it does differently."""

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
    """What lerobot does not say about a simulator. The defaults are safe for any."""

    packages: tuple[str, ...] = ()  # those whose version can change an episode
    built_in = False  # its settings name no code to import, so a bag may be trusted with them
    needs_gl = False
    imports_torch = False
    shares_process = False  # several of its envs in one process do not disturb each other
    recording_defaults: Mapping[str, object] = {}  # env flags that keep a recording apart from the episodes of `eval`
    has_two_looks = False  # lerobot-eval does not draw it as its demonstrations were drawn
    stored_starts: int | None = None  # how many different starts a task has; None if each seed gives another
    visible_groups: tuple[int, ...] = (0, 1, 2)  # the MuJoCo geom groups that its cameras show

    def __init__(self, settings: Json) -> None:
        self.settings = settings  # keyword arguments of lerobot's SimSettings
        self.env: Any = None  # the benchmark's own class, whose private parts an adapter uses

    def keyed(self, served: bool) -> bool:
        """Whether an episode starts from its key alone. A simulator that we do not know may count its resets."""
        return self.settings["type"] == "gym" or (self.settings["type"] == "envhub" and not served)

    def chained_task_ids(self, suite: str) -> list[int]:
        """Tasks whose first frame, and nothing else, depends on how the episode before ended."""
        return []

    def most_tasks(self) -> int | None:
        """How many tasks the settings select, if that is known without building anything."""
        return 1 if self.settings["type"] == "gym" else None

    def physics_hz(self) -> float | None:
        """Steps in a second of sim time, whatever the fps says. None if that has to be measured."""
        return None

    def hand(self, fps: float) -> Hand:
        """Return what is known about the end effector's speeds and the gripper's travel."""
        return Hand()

    def repeated_starts(self, episodes_each: int) -> str:
        """Why some of this many episodes of each task would have the same start, and the way out."""
        return ""

    def components(self) -> object:
        """Return the roles and units that the benchmark declares, by the names of the components."""
        return self.env.metadata.get("components", {}) if self.env else {}

    def source(self, plugins: Collection[str]) -> Source:
        """Return the code and models of a benchmark that is not built in. Call once it is built."""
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
        """Equal for keys whose episodes start alike."""
        return key.task, key.seed

    def choose_gpu(self, number: int) -> None:
        """Call before anything is built. `number` counts this process among the run's."""
        choose_device(number)

    def prepare(self) -> None:
        """Raise a UsageError, before anything is built, if the settings cannot run here."""

    def with_look_of_demonstrations(self) -> AbstractContextManager[object]:
        """Return a block within which a scene is built as it was for the benchmark's demonstrations."""
        return nullcontext()

    def attach(self, env: gymnasium.Env) -> None:
        """Take a task's newly built env."""
        self.env = env

    def detach(self) -> None:
        """That env has been closed."""

    def skips_rendering(self) -> bool:
        """An env may compute its state or reward from pixels, so it has to say that it does not."""
        return bool(self.env.metadata.get("render_on_demand"))

    def renderer(self) -> Renderer:
        """What draws the frames."""
        return opengl_renderer() if "mujoco" in sys.modules else Renderer()

    def make_new(self) -> bool:
        """Put the env back as it was built, if that is quicker than building it again. Returns whether it did."""
        return False

    def before_reset(self, key: EpisodeKey, render_gate: RenderGate | None) -> None:
        """Choose what the seed alone does not."""

    def noise_unit(self) -> float:
        """What stands for a metre or a radian in the components that declare no unit."""
        return float(self.env.metadata.get("noise_unit", 1)) if self.env else 1.0

    def bodies_of_interest(self) -> Collection[str]:
        """The MuJoCo bodies that the running task is about, where there are other objects too."""
        return ()

    def privileged_state(self) -> Floats:
        """What an expert reads, as one flat vector."""
        return np.asarray(self.env.get_wrapper_attr("privileged_state")(), np.float32)

    def declares_limit(self) -> bool:
        """Whether the env has a step limit of its own."""
        return bool(self.env.has_wrapper_attr("_max_episode_steps"))


def _leaves(name: str, tree: object) -> Iterator[tuple[str, object]]:
    if isinstance(tree, Mapping | list):
        for key, branch in tree.items() if isinstance(tree, Mapping) else ((name, item) for item in tree):
            yield from _leaves(str(key), branch)
    else:
        yield name, tree
