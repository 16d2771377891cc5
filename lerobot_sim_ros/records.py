"""The plain records that every layer shares. `msg/` documents the fields of those that travel."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

MESSAGE_FORMAT = 2
STATE = "observation.state"
PRIVILEGED = "privileged.state"

type Floats = NDArray[np.float32]
type Image = NDArray[np.uint8]  # height x width x 3, RGB
type Task = tuple[str, int]  # suite, task id


def no_floats() -> Floats:
    return np.zeros(0, np.float32)


@dataclass(frozen=True, order=True)
class EpisodeKey:
    suite: str
    task_id: int
    episode_index: int
    seed: int
    latency_ms: float = 0.0

    @property
    def task(self) -> Task:
        return self.suite, self.task_id

    @property
    def previous(self) -> Self:
        """The episode that lerobot-eval runs just before this one, if the index is above 0."""
        return replace(self, episode_index=self.episode_index - 1, seed=self.seed - 1)

    def __str__(self) -> str:
        latency = f", {self.latency_ms:g} ms" if self.latency_ms else ""
        return f"{self.suite}/{self.task_id} episode {self.episode_index} (seed {self.seed}{latency})"


@dataclass(frozen=True)
class Benchmark:
    """lerobot's `--env.*` flags as plain data: all that a node needs to build the simulator."""

    type: str
    sim: dict[str, Any]  # keyword arguments of lerobot's SimSettings
    server: dict[str, Any] | None = None  # lerobot's EnvClientConfig, for a served simulator
    plugins: list[str] = field(default_factory=list)  # packages that register the env
    task_ids: list[int] | None = None  # the tasks to run, where a server offers more


@dataclass(frozen=True)
class Feature:
    name: str
    dtype: str
    shape: tuple[int, ...]
    names: tuple[str, ...] = ()

    @property
    def is_image(self) -> bool:
        return self.dtype == "uint8" and len(self.shape) == 3


@dataclass(frozen=True)
class Description:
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
    settings: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    instance_id: str = ""
    run_id: str = ""
    format_version: int = MESSAGE_FORMAT

    @property
    def tasks(self) -> list[Task]:
        return [(suite, task_id) for suite, task_ids in self.suites.items() for task_id in task_ids]

    def is_chained(self, task: Task) -> bool:
        return task[1] in self.chained.get(task[0], ())

    @property
    def cameras(self) -> list[Feature]:
        return [feature for feature in self.features if feature.is_image]

    @property
    def state_names(self) -> tuple[str, ...]:
        return next((feature.names for feature in self.features if feature.name == STATE), ())

    @property
    def agent(self) -> dict[str, Any] | None:
        """Who drives this sim. None in format 1, which does not say."""
        return self.settings.get("agent")

    @property
    def width(self) -> int:
        return self.action.shape[0]

    def to_json(self) -> dict[str, Any]:
        """What is stored with results: everything but the ids of one start. An infinite bound is null."""
        content: dict[str, Any] = json.loads(json.dumps(asdict(self)), parse_constant=lambda _: None)
        del content["instance_id"], content["run_id"]
        return content

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        def feature(item: Mapping[str, Any]) -> Feature:
            return Feature(item["name"], item["dtype"], tuple(item["shape"]), tuple(item["names"]))

        typed = {
            "features": tuple(map(feature, content["features"])),
            "action": feature(content["action"]),
            "action_low": tuple(-np.inf if bound is None else bound for bound in content["action_low"]),
            "action_high": tuple(np.inf if bound is None else bound for bound in content["action_high"]),
        }
        return cls(**{**content, **typed})


@dataclass(frozen=True)
class Frame:
    """What a simulator returns from a reset or a step."""

    vectors: dict[str, Floats]
    images: dict[str, Image] = field(default_factory=dict)
    task: str = ""
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False
    is_success: bool = False
    metrics: dict[str, float] = field(default_factory=dict)
    blow_up: str = ""  # how the physics broke down in this step, after which its state means nothing

    @property
    def done(self) -> bool:
        return self.terminated or self.truncated

    def digest(self) -> int:
        """64 bits that change with any vector observation. Privileged state is not one."""
        hasher = hashlib.blake2b(digest_size=8)
        for name in sorted(self.vectors.keys() - {PRIVILEGED}):
            hasher.update(self.vectors[name].tobytes())
        return int.from_bytes(hasher.digest(), "little")


@dataclass(frozen=True)
class Observation:
    episode_id: str
    key: EpisodeKey
    step: int
    frame: Frame
    action: Floats = field(default_factory=no_floats)
    action_due: bool = False
    stamp_ns: int = 0


@dataclass(frozen=True)
class Chunk:
    agent_id: str
    episode_id: str
    step: int
    actions: Floats  # flat
    width: int = 0
    new_inference: bool = True
    next_needs_images: bool = True
    error: str = ""


class Outcome(StrEnum):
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
class Effort:
    """What an episode cost. Unlike the rest of it, this differs from run to run."""

    held_steps: int = 0
    dropped_actions: int = 0
    rendered_steps: int = 0
    wall_s: float = 0.0
    reset_s: float = 0.0
    step_s: float = 0.0
    agent_s: float = 0.0


@dataclass(frozen=True)
class Episode:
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
    effort: Effort = field(default_factory=Effort)

    @property
    def steps(self) -> int:
        return len(self.rewards)

    @property
    def success(self) -> bool:
        return bool(self.successes.any())


@dataclass(frozen=True)
class ResetRequest:
    key: EpisodeKey
    request_id: str = ""
    max_steps: int = 0
    images: bool = True
    recorders: tuple[str, ...] = ()
    previous_actions: Floats = field(default_factory=no_floats)  # flat


@dataclass(frozen=True)
class ResetReply:
    episode_id: str = ""
    refusal: str = ""


class Settled(StrEnum):
    SAVED = "saved"
    SKIPPED = "skipped"
    LOST = "lost"


@dataclass(frozen=True)
class Progress:
    name: str
    instance_id: str
    episode_id: str = ""
    step: int = 0
    settled_episode_id: str = ""
    settled_as: str = ""


class Simulator(Protocol):
    """A benchmark, one episode at a time. Frames have images when `images` is true, unless they blew up."""

    description: Description

    def reset(self, key: EpisodeKey, images: bool, previous_actions: Floats | None = None) -> Frame: ...

    def step(self, action: Floats, images: bool) -> Frame: ...

    def close(self) -> None: ...


def differences(old: Any, new: Any, name: str = "") -> list[str]:
    """A line for each value that differs between two JSON-like trees."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        return [
            line
            for key in {**old, **new}
            for line in differences(old.get(key), new.get(key), f"{name}.{key}" if name else str(key))
        ]
    before, now = json.dumps(old, sort_keys=True), json.dumps(new, sort_keys=True)
    return [] if json.loads(before) == json.loads(now) else [f"{name}: {before} against {now}"]
