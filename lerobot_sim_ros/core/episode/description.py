"""Defines the description that a sim publishes about itself. msg/SimDescription.msg documents its fields."""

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
SOURCE = "source"  # The entry of `Description.versions` that holds the hash of a third-party benchmark's code.

type Task = tuple[str, int]  # A suite and a task id.


@dataclass(frozen=True)
class Feature:
    """Describes the action or one part of an observation. For a vector, `names` holds the name of each component."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    names: tuple[str, ...] = ()

    @property
    def is_image(self) -> bool:
        """Return whether the feature is a camera image, which is height x width x 3 bytes in RGB order."""
        return self.dtype == "uint8" and len(self.shape) == 3


@dataclass(frozen=True)
class Renderer:
    """Identifies the graphics driver or library that renders a sim's frames."""

    name: str = ""  # Empty if the renderer is not known.
    beside_idle_gpu: bool = False  # True for a software renderer on a machine that has a GPU.


@dataclass(frozen=True)
class Description:
    """Describes what a sim runs: its features, tasks and step rate, and the settings that rebuild its simulator."""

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
    # The task ids for which `is_chained` is true, by suite.
    chained: dict[str, list[int]] = field(default_factory=dict)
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
    newest_source: str = ""  # The name of the most recently changed file among those that `versions[SOURCE]` covers.

    @property
    def tasks(self) -> list[Task]:
        """Return each task as (suite, task id), in the order in which the tasks are scored."""
        return [(suite, task_id) for suite, task_ids in self.suites.items() for task_id in task_ids]

    def is_chained(self, task: Task) -> bool:
        """Return whether the first camera frame of an episode of this task depends on the episode that ran before.

        This describes how the task behaves in lerobot-eval.
        """
        return task[1] in self.chained.get(task[0], ())

    @property
    def cameras(self) -> list[Feature]:
        """Return the observation features that are images."""
        return [feature for feature in self.features if feature.is_image]

    @property
    def state_names(self) -> tuple[str, ...]:
        """Return the names of the components of `observation.state`. The tuple is empty if there are none."""
        return next((feature.names for feature in self.features if feature.name == STATE), ())

    @property
    def has_action_noise(self) -> bool:
        """Return whether the sim was started with an `action_noise` condition, which adds noise to the actions."""
        return any("action_noise" in levels_of(condition) for condition in self.conditions)

    def role_of(self, name: str) -> str:
        """Return whether the named state or action component is a "joint", a "gripper" or "other".

        If the benchmark does not declare the component's role, the role is guessed from the name.
        """
        return str(self._declared(name).get("role") or role_by_name(name))

    def is_gripper(self, name: str) -> bool:
        """Return whether the state or action component with this name belongs to a gripper."""
        return self.role_of(name) == GRIPPER

    def unit_of(self, name: str) -> str:
        """Return the unit that the benchmark declares for a state or action component, or "" if it declares none."""
        return str(self._declared(name).get("unit", ""))

    def _declared(self, name: str) -> Json:
        return dict((self.simulator.components or {}).get(name, {}))

    @property
    def width(self) -> int:
        """Return the number of components in an action."""
        return self.action.shape[0]

    def stored_settings(self) -> Json:
        """Combine the fields `simulator`, `agents` and `conditions` into the one dict that files and messages store."""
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
        """Split a dict from `stored_settings` back into the fields `simulator`, `agents` and `conditions`."""
        only_agent = {"": settings["agent"]} if "agent" in settings else {}
        return {
            "simulator": Benchmark.from_json(settings),
            "agents": settings.get("agents") or only_agent,
            "conditions": tuple(settings.get("conditions", [NOMINAL])),
        }

    def to_json(self) -> Json:
        """Return the description as JSON, in the form that is stored with results. An infinite bound becomes null.

        The fields that differ between two starts of the same sim, or between two machines, are omitted.
        """
        content = {**asdict(self), "settings": self.stored_settings()}
        for name in ("simulator", "agents", "conditions", "instance_id", "run_id", "renderer", "newest_source"):
            del content[name]
        return dict(json.loads(json.dumps(content), parse_constant=lambda _: None))

    @classmethod
    def from_json(cls, content: Json) -> Self:
        """Build a description from the JSON that `to_json` returned."""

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
