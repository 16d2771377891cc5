"""Defines the dataclasses, such as `Episode` and `Observation`, that all parts of this package share.

Some of them mirror a ROS message. The files in `msg/` document the fields of those.
"""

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
HELD = -1  # The value in `Episode.inferred_at` for a step in which the robot had no new action.

type Floats = NDArray[np.float32]
type Image = NDArray[np.uint8]  # Height x width x 3 bytes, in RGB order.


def no_floats() -> Floats:
    """Return an empty float32 array, of shape (0,)."""
    return np.zeros(0, np.float32)


class Cell(NamedTuple):
    """Identifies one combination of agent, condition, latency and inference type, which gets its own score in a run.

    The values are spelt as in an `EpisodeKey`. Every cell of a run uses the same tasks and seeds.
    """

    agent: str = ""
    condition: str = ""
    latency_ms: float = 0.0
    inference: str = ""


@dataclass(frozen=True, order=True)
class EpisodeKey:
    """Identifies one episode by its task, index, seed, latency, agent, condition and inference type.

    In lockstep, where the sim waits for each action, the same key and the same settings always give the same episode.
    """

    suite: str
    task_id: int
    episode_index: int
    seed: int
    latency_ms: float = 0.0
    agent: str = ""  # The agent's name. It is empty if the run has only one agent.
    condition: str = ""  # Empty for `nominal`.
    inference: str = ""  # Empty for `sync`.

    @property
    def cell(self) -> Cell:
        """Return the episode's agent, condition, latency and inference type, which are what a run varies."""
        return Cell(self.agent, self.condition, self.latency_ms, self.inference)

    def in_cell(self, cell: Cell) -> Self:
        """Return a copy of this episode key with the agent, condition, latency and inference type of `cell`."""
        return replace(self, **cell._asdict())

    def to_json(self) -> Json:
        """Return the episode key as JSON. The agent, the condition and the inference type are omitted if empty."""
        return {name: value for name, value in vars(self).items() if value != "" or name == "suite"}

    @property
    def task(self) -> Task:
        """Return the episode's task as (suite, task id)."""
        return self.suite, self.task_id

    def row(self, batch_size: int) -> int:
        """Return the position that this episode takes in a batch of `batch_size` parallel episodes."""
        return self.episode_index % batch_size

    def previous(self, batch_size: int) -> Self:
        """Return the key of the episode that lerobot-eval runs just before this episode in the same env.

        If there is no such episode, the `episode_index` of the result is negative.
        """
        return replace(self, episode_index=self.episode_index - batch_size, seed=self.seed - batch_size)

    def __str__(self) -> str:
        latency = f"{self.latency_ms:g} ms" if self.latency_ms else ""
        details = ", ".join(filter(None, (f"seed {self.seed}", self.agent, self.condition, self.inference, latency)))
        return f"{self.suite}/{self.task_id} episode {self.episode_index} ({details})"


@dataclass(frozen=True)
class TimeStep:
    """Holds what a simulator returns from a reset or a step.

    `vectors` are flat, and `images` are height x width x 3 bytes in RGB order. Both are indexed by feature name.
    """

    vectors: dict[str, Floats]
    images: dict[str, Image] = field(default_factory=dict)
    task: str = ""
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False
    is_success: bool = False
    metrics: dict[str, float] = field(default_factory=dict)
    blow_up: str = ""  # MuJoCo's warnings if the physics became unstable in this step. The state is then meaningless.
    # The action after noise was added. It is empty if there is no action noise.
    applied_action: Floats = field(default_factory=no_floats)

    @property
    def done(self) -> bool:
        """Return whether the episode has ended, by termination or by truncation."""
        return self.terminated or self.truncated

    def arrays(self, features: Iterable[Feature]) -> dict[str, NDArray[Any]]:
        """Return a copy of each feature's value, by name, in its declared shape and dtype and with no batch axis."""
        values: dict[str, NDArray[Any]] = {**self.vectors, **self.images}
        return {f.name: values[f.name].reshape(f.shape).astype(f.dtype) for f in features}

    def digest(self) -> int:
        """Return a 64-bit hash of the vector observations. Images and the privileged state are not included."""
        hasher = hashlib.blake2b(digest_size=8)
        for name in sorted(self.vectors.keys() - {PRIVILEGED}):
            hasher.update(self.vectors[name].tobytes())
        return int.from_bytes(hasher.digest(), "little")


@dataclass(frozen=True)
class Observation:
    """Holds a simulator's `TimeStep` together with its episode and step number, as a sim publishes it.

    `action`, of shape (width,), is the action that led to this step. `stamp_ns` is sim time.
    """

    episode_id: str
    key: EpisodeKey
    step: int
    time_step: TimeStep
    action: Floats = field(default_factory=no_floats)
    action_due: bool = False
    stamp_ns: int = 0


@dataclass(frozen=True)
class Chunk:
    """Holds the sequence of actions with which an agent answers one observation."""

    agent_id: str
    episode_id: str
    step: int
    actions: Floats  # Flat, with steps x width values.
    width: int = 0
    new_inference: bool = True
    next_needs_images: bool = True
    error: str = ""


class Outcome(StrEnum):
    """Says how an episode ended. msg/Episode.msg explains each value."""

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
    def is_complete(self) -> bool:
        """Return whether the episode ran to a regular end, so that it may be scored, saved and replayed."""
        return self in (Outcome.TERMINATED, Outcome.TRUNCATED, Outcome.CAPPED, Outcome.UNSTABLE, Outcome.ENDED)


@dataclass
class EpisodeStats:
    """Holds an episode's step counts and wall times. Unlike the episode itself, these can vary between runs."""

    held_steps: int = 0
    dropped_actions: int = 0
    rendered_steps: int = 0
    wall_s: float = 0.0
    reset_s: float = 0.0
    step_s: float = 0.0
    agent_s: float = 0.0


@dataclass(frozen=True)
class Episode:
    """Holds everything that is needed to score a finished episode and to replay it.

    `actions` is flat, with steps x width values. `rewards`, `successes` and `inferred_at` (the step at which each
    action was inferred) have one value for each step. `digests` holds a hash of each observation, so it has one more
    value, for the reset.
    """

    episode_id: str
    key: EpisodeKey
    outcome: Outcome
    task: str = ""
    error: str = ""
    actions: Floats = field(default_factory=no_floats)
    rewards: Floats = field(default_factory=no_floats)
    successes: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, np.bool_))
    digests: NDArray[np.uint64] = field(default_factory=lambda: np.zeros(0, np.uint64))
    metrics: dict[str, float] = field(default_factory=dict)
    inference_ms: Floats = field(default_factory=no_floats)
    stats: EpisodeStats = field(default_factory=EpisodeStats)
    caveats: tuple[str, ...] = ()
    last_frame: bytes = b""  # A JPEG of the final camera images, or empty.
    # This is empty in episodes that were stored before format 4.
    inferred_at: NDArray[np.int32] = field(default_factory=lambda: np.zeros(0, np.int32))

    @property
    def steps(self) -> int:
        """Return the number of actions that were applied."""
        return len(self.rewards)

    @property
    def success(self) -> bool:
        """Return whether `is_success` was true at any step, which is how lerobot-eval counts a success."""
        return bool(self.successes.any())


@dataclass(frozen=True)
class Rerun:
    """Records an attempt at an episode that ended in an error, and was therefore not scored."""

    key: EpisodeKey
    reason: str

    def to_json(self) -> Json:
        """Return the episode key and the reason for the failed attempt as JSON."""
        return {"key": self.key.to_json(), "reason": self.reason}


@dataclass(frozen=True)
class ResetRequest:
    """Asks a sim to start an episode. srv/ResetEpisode.srv documents the fields."""

    key: EpisodeKey
    request_id: str = ""
    max_steps: int = 0
    images: bool = True
    recorders: tuple[str, ...] = ()
    previous_actions: Floats = field(default_factory=no_floats)  # Flat, with steps x width values.
    last_frame: bool = False
    trial: bool = False
    paced: bool = False


@dataclass(frozen=True)
class ResetReply:
    """Holds a sim's reply to a reset request: the new episode's id, or the reason why no episode started."""

    episode_id: str = ""
    refusal: str = ""


class Settled(StrEnum):
    """Says whether a recorder saved an episode, skipped it or lost it."""

    SAVED = "saved"
    SKIPPED = "skipped"
    LOST = "lost"


@dataclass(frozen=True)
class Progress:
    """Reports the last step that a recorder has received, and the last episode that it has saved, skipped or lost."""

    name: str
    instance_id: str
    episode_id: str = ""
    step: int = 0
    settled_episode_id: str = ""
    settled_as: str = ""
