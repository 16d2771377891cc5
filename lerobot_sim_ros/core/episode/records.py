"""The plain records that every layer shares. `msg/` documents the fields of those that travel."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..settings import Json
from .description import Feature, Task

PRIVILEGED = "privileged.state"
HELD = -1  # in `Episode.inferred_at`

type Floats = NDArray[np.float32]
type Image = NDArray[np.uint8]  # height x width x 3, RGB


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
