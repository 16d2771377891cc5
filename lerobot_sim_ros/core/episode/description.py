"""The description that a sim publishes about itself. msg/SimDescription.msg documents its fields."""

import json
from dataclasses import asdict, dataclass, field
from typing import Self

import numpy as np

from ..benchmark import Benchmark
from ..conditions import NOMINAL, levels_of
from ..settings import Json
from .components import GRIPPER, role_by_name

MESSAGE_FORMAT = 5
STATE = "observation.state"
SOURCE = "source"  # The entry of `Description.versions` that holds the digest of a benchmark that is not built in.

type Task = tuple[str, int]  # A suite and a task id.


@dataclass(frozen=True)
class Feature:
    """One observation, or the action. `names` has one for each component of a vector."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    names: tuple[str, ...] = ()

    @property
    def is_image(self) -> bool:
        """Whether it is a camera: height x width x 3 bytes, RGB."""
        return self.dtype == "uint8" and len(self.shape) == 3


@dataclass(frozen=True)
class Renderer:
    """What draws a sim's frames."""

    name: str = ""  # empty if that is not known
    beside_idle_gpu: bool = False  # it is a software renderer, on a machine that has a GPU


@dataclass(frozen=True)
class Description:
    """What a sim runs: its features, tasks and rate, and the settings that rebuild it."""

    benchmark: str
    semantics: str
    robot_type: str
    fps: float
    control_mode: str
    features: tuple[Feature, ...]
    action: Feature
    action_low: tuple[float, ...]
    action_high: tuple[float, ...]
    suites: dict[str, list[int]]
    max_episode_steps: int
    keyed: bool = True
    chained: dict[str, list[int]] = field(default_factory=dict)  # like `suites`
    privileged: bool = False
    mode: str = "lockstep"
    simulator: Benchmark = field(default_factory=Benchmark)  # The settings that rebuild the simulator.
    agents: dict[str, Json] = field(default_factory=dict)  # Each agent's summary, by its name. Format 1 has none.
    conditions: tuple[str, ...] = (NOMINAL,)  # The conditions that the sim was started for, as the user typed them.
    versions: dict[str, str] = field(default_factory=dict)
    instance_id: str = ""
    run_id: str = ""
    format_version: int = MESSAGE_FORMAT
    renderer: Renderer = Renderer()
    newest_source: str = ""  # the name of the last file to change among those of `versions[SOURCE]`

    @property
    def tasks(self) -> list[Task]:
        """In the order in which they are scored."""
        return [(suite, task_id) for suite, task_ids in self.suites.items() for task_id in task_ids]

    def is_chained(self, task: Task) -> bool:
        """Whether, in lerobot-eval, the task's first frame depends on the episode before."""
        return task[1] in self.chained.get(task[0], ())

    @property
    def cameras(self) -> list[Feature]:
        """The features that are images."""
        return [feature for feature in self.features if feature.is_image]

    @property
    def state_names(self) -> tuple[str, ...]:
        """Of the components of `observation.state`. Empty if it has none."""
        return next((feature.names for feature in self.features if feature.name == STATE), ())

    @property
    def has_action_noise(self) -> bool:
        """Whether it applies other actions than it is given, under one of its conditions."""
        return any("action_noise" in levels_of(condition) for condition in self.conditions)

    def role_of(self, name: str) -> str:
        """Return the role of a component of the state or the action: as declared, or else by its name."""
        return str(self._declared(name).get("role") or role_by_name(name))

    def is_gripper(self, name: str) -> bool:
        """Return whether a component of the state or the action is a gripper's."""
        return self.role_of(name) == GRIPPER

    def unit_of(self, name: str) -> str:
        """Return the declared unit of a component of the state or the action, or nothing."""
        return str(self._declared(name).get("unit", ""))

    def _declared(self, name: str) -> Json:
        return dict((self.simulator.components or {}).get(name, {}))

    @property
    def width(self) -> int:
        """The number of components in an action."""
        return self.action.shape[0]

    def stored_settings(self) -> Json:
        """Return `simulator`, `agents` and `conditions` as the one mapping in which files and messages hold them."""
        settings = self.simulator.to_json()
        if self.agents:
            settings["agent"] = next(iter(self.agents.values()))
        if len(self.agents) > 1:
            settings["agents"] = self.agents
        if self.conditions != (NOMINAL,):
            settings["conditions"] = self.conditions
        return settings

    @staticmethod
    def fields_from_settings(settings: Json) -> Json:
        """Return the constructor's arguments for a mapping that `stored_settings` made."""
        only_agent = {"": settings["agent"]} if "agent" in settings else {}
        return {
            "simulator": Benchmark.from_json(settings),
            "agents": settings.get("agents") or only_agent,
            "conditions": tuple(settings.get("conditions", [NOMINAL])),
        }

    def to_json(self) -> Json:
        """Return the form that is stored with results, in which an infinite bound is null.

        It omits the fields that differ between two starts of the same sim, or between two machines.
        """
        content = {**asdict(self), "settings": self.stored_settings()}
        for name in ("simulator", "agents", "conditions", "instance_id", "run_id", "renderer", "newest_source"):
            del content[name]
        return dict(json.loads(json.dumps(content), parse_constant=lambda _: None))

    @classmethod
    def from_json(cls, content: Json) -> Self:
        """The reverse of `to_json`."""

        def feature(item: Json) -> Feature:
            return Feature(item["name"], item["dtype"], tuple(item["shape"]), tuple(item["names"]))

        typed = {
            "features": tuple(map(feature, content["features"])),
            "action": feature(content["action"]),
            "action_low": tuple(-np.inf if bound is None else bound for bound in content["action_low"]),
            "action_high": tuple(np.inf if bound is None else bound for bound in content["action_high"]),
        }
        plain = {name: value for name, value in content.items() if name != "settings"}
        return cls(**{**plain, **typed, **cls.fields_from_settings(content.get("settings", {}))})
