"""The plain records that every layer shares. `msg/` documents the fields of those that travel."""

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from ..conditions import NOMINAL, levels_of
from ..settings import Json
from .components import GRIPPER, role_by_name

MESSAGE_FORMAT = 5
STATE = "observation.state"
PRIVILEGED = "privileged.state"
SOURCE = "source"  # among a description's versions: the digest of a benchmark that is not built in
HELD = -1  # in `Episode.inferred_at`
RUN_SETTINGS = ("agent", "agents", "conditions")  # of a description's settings, those that do not build the simulator

type Floats = NDArray[np.float32]
type Image = NDArray[np.uint8]  # height x width x 3, RGB
type Task = tuple[str, int]  # suite, task id


def no_floats() -> Floats:
    """An array of shape (0,)."""
    return np.zeros(0, np.float32)


class Cell(NamedTuple):
    """One point of a run's grid, in a key's spelling. Every cell has the same tasks and seeds."""

    agent: str = ""
    condition: str = ""
    latency_ms: float = 0.0
    inference: str = ""


@dataclass(frozen=True, order=True)
class EpisodeKey:
    """Names one episode. In lockstep, the same key under the same settings gives the same episode."""

    suite: str
    task_id: int
    episode_index: int
    seed: int
    latency_ms: float = 0.0
    agent: str = ""  # its name; empty in a run of one
    condition: str = ""  # empty for nominal
    inference: str = ""  # empty for sync

    @property
    def cell(self) -> Cell:
        """The part that a run varies."""
        return Cell(self.agent, self.condition, self.latency_ms, self.inference)

    def in_cell(self, cell: Cell) -> Self:
        """The episode that this one is paired with there."""
        return replace(self, **cell._asdict())

    def to_json(self) -> Json:
        """As it is stored: without the axes that its run does not have."""
        return {name: value for name, value in vars(self).items() if value != "" or name == "suite"}

    @property
    def task(self) -> Task:
        """The suite and the task id."""
        return self.suite, self.task_id

    def row(self, batch_size: int) -> int:
        """Its place in any batch of that size."""
        return self.episode_index % batch_size

    def previous(self, batch_size: int) -> Self:
        """The episode that lerobot-eval runs just before this one in the same env. Its index is negative if none."""
        return replace(self, episode_index=self.episode_index - batch_size, seed=self.seed - batch_size)

    def __str__(self) -> str:
        latency = f"{self.latency_ms:g} ms" if self.latency_ms else ""
        details = ", ".join(filter(None, (f"seed {self.seed}", self.agent, self.condition, self.inference, latency)))
        return f"{self.suite}/{self.task_id} episode {self.episode_index} ({details})"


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
    settings: Json = field(default_factory=dict)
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
    def agents(self) -> dict[str, Json | None]:
        """Who drives this sim, by their names in keys. Format 1 does not say, so there its one agent is None."""
        return self.settings.get("agents") or {"": self.settings.get("agent")}

    @property
    def conditions(self) -> list[str]:
        """Those that it was started for, as they were typed."""
        return list(self.settings.get("conditions", [NOMINAL]))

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
        return dict(self.settings.get("components", {}).get(name, {}))

    @property
    def width(self) -> int:
        """The number of components in an action."""
        return self.action.shape[0]

    def to_json(self) -> Json:
        """What is stored with results: all but what belongs to one start or machine. An infinite bound is null."""
        content: Json = json.loads(json.dumps(asdict(self)), parse_constant=lambda _: None)
        del content["instance_id"], content["run_id"], content["renderer"], content["newest_source"]
        return content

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
        return cls(**{**content, **typed})


@dataclass(frozen=True)
class TimeStep:
    """What a simulator returns from a reset or a step.

    `vectors` are flat, and `images` are height x width x 3 bytes, RGB. Both go by LeRobot's keys.
    """

    vectors: dict[str, Floats]
    images: dict[str, Image] = field(default_factory=dict)
    task: str = ""
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False
    is_success: bool = False
    metrics: dict[str, float] = field(default_factory=dict)
    blow_up: str = ""  # how the physics broke down in this step, after which its state means nothing
    applied_action: Floats = field(default_factory=no_floats)  # empty unless noise made it another than the given one

    @property
    def done(self) -> bool:
        """Whether the episode is over."""
        return self.terminated or self.truncated

    def arrays(self, features: Iterable[Feature]) -> dict[str, NDArray[Any]]:
        """A copy of each feature under LeRobot's key, in the shape and dtype that it declares, with no batch axis."""
        values: dict[str, NDArray[Any]] = {**self.vectors, **self.images}
        return {f.name: values[f.name].reshape(f.shape).astype(f.dtype) for f in features}

    def digest(self) -> int:
        """64 bits that change with any vector observation. Privileged state is not one."""
        hasher = hashlib.blake2b(digest_size=8)
        for name in sorted(self.vectors.keys() - {PRIVILEGED}):
            hasher.update(self.vectors[name].tobytes())
        return int.from_bytes(hasher.digest(), "little")


@dataclass(frozen=True)
class Observation:
    """A `TimeStep` as a sim publishes it. `action`, of shape (width,), led here; `stamp_ns` is sim time."""

    episode_id: str
    key: EpisodeKey
    step: int
    time_step: TimeStep
    action: Floats = field(default_factory=no_floats)
    action_due: bool = False
    stamp_ns: int = 0


@dataclass(frozen=True)
class Chunk:
    """An agent's answer on its way to the sim: `actions` holds steps x width values."""

    agent_id: str
    episode_id: str
    step: int
    actions: Floats  # flat
    width: int = 0
    new_inference: bool = True
    next_needs_images: bool = True
    error: str = ""


class Outcome(StrEnum):
    """How an episode ended. msg/Episode.msg explains each."""

    TERMINATED = "terminated"
    TRUNCATED = "truncated"
    CAPPED = "capped"
    UNSTABLE = "unstable"
    ENDED = "ended"
    DISCARDED = "discarded"
    REDO = "redo"
    ABORTED = "aborted"
    ERROR = "error"
    FATAL = "fatal"

    @property
    def whole(self) -> bool:
        """Whether the episode counts: it may be scored, saved and replayed."""
        return self in (Outcome.TERMINATED, Outcome.TRUNCATED, Outcome.CAPPED, Outcome.UNSTABLE, Outcome.ENDED)


@dataclass
class EpisodeStats:
    """What an episode cost, in steps and seconds of wall time. Unlike the rest of it, this varies between runs."""

    held_steps: int = 0
    dropped_actions: int = 0
    rendered_steps: int = 0
    wall_s: float = 0.0
    reset_s: float = 0.0
    step_s: float = 0.0
    agent_s: float = 0.0


@dataclass(frozen=True)
class Episode:
    """Enough to score an episode and to replay it.

    `actions` has steps x width values. `rewards`, `successes` and `inferred_at` have one for each step, and `digests`
    one more.
    """

    episode_id: str
    key: EpisodeKey
    outcome: Outcome
    task: str = ""
    error: str = ""
    actions: Floats = field(default_factory=no_floats)  # flat
    rewards: Floats = field(default_factory=no_floats)
    successes: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, np.bool_))
    digests: NDArray[np.uint64] = field(default_factory=lambda: np.zeros(0, np.uint64))
    metrics: dict[str, float] = field(default_factory=dict)
    inference_ms: Floats = field(default_factory=no_floats)
    stats: EpisodeStats = field(default_factory=EpisodeStats)
    caveats: tuple[str, ...] = ()
    last_frame: bytes = b""  # JPEG
    inferred_at: NDArray[np.int32] = field(default_factory=lambda: np.zeros(0, np.int32))  # empty before format 4

    @property
    def steps(self) -> int:
        """The number of actions that were applied."""
        return len(self.rewards)

    @property
    def success(self) -> bool:
        """Whether `is_success` held at any step, as lerobot-eval counts it."""
        return bool(self.successes.any())


@dataclass(frozen=True)
class Rerun:
    """A try of an episode that ended in an error, and so is not the one that is scored."""

    key: EpisodeKey
    reason: str

    def to_json(self) -> Json:
        """As it is stored."""
        return {"key": self.key.to_json(), "reason": self.reason}


@dataclass(frozen=True)
class ResetRequest:
    """Starts an episode. `max_steps` is 0 for the benchmark's own limit."""

    key: EpisodeKey
    request_id: str = ""
    max_steps: int = 0
    images: bool = True
    recorders: tuple[str, ...] = ()
    previous_actions: Floats = field(default_factory=no_floats)  # flat
    last_frame: bool = False
    trial: bool = False
    paced: bool = False


@dataclass(frozen=True)
class ResetReply:
    """The new episode's id, or why none started."""

    episode_id: str = ""
    refusal: str = ""


class Settled(StrEnum):
    """What a recorder did with an episode."""

    SAVED = "saved"
    SKIPPED = "skipped"
    LOST = "lost"


@dataclass(frozen=True)
class Progress:
    """How far a recorder has come, and the last episode that it is through with."""

    name: str
    instance_id: str
    episode_id: str = ""
    step: int = 0
    settled_episode_id: str = ""
    settled_as: str = ""


class Simulator(Protocol):
    """A benchmark, one episode at a time. Time steps have images when `images` is true, unless they blew up."""

    description: Description
    step_limit: int  # of the running episode's task; 0 if it is not known

    def reset(self, key: EpisodeKey, images: bool, previous_actions: Floats | None = None) -> TimeStep:
        """Start the key's episode. For a chained task, `previous_actions` are the last episode's, flat."""

    def step(self, action: Floats, images: bool, only: Collection[str] | None = None) -> TimeStep:
        """Apply one action, of shape (width,), for 1/fps seconds of sim time. Cameras not in `only` may be left out."""

    def close(self) -> None:
        """Release the task. The next reset builds it anew."""


def differences(old: object, new: object, name: str = "") -> list[str]:
    """A line for each value that differs between two JSON-like trees."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        return [
            line
            for key in {**old, **new}
            for line in differences(old.get(key), new.get(key), f"{name}.{key}" if name else str(key))
        ]
    before, now = json.dumps(old, sort_keys=True), json.dumps(new, sort_keys=True)
    return [] if json.loads(before) == json.loads(now) else [f"{name}: {before} against {now}"]
