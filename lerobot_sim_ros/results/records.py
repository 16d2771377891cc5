"""What the Python API returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..core.records import EpisodeKey
from ..core.settings import Json


@dataclass(frozen=True)
class EpisodeResult:
    """The score of one episode."""

    key: EpisodeKey
    task: str  # the instruction; empty if the folder does not have it
    success: bool  # is_success at any step
    sum_reward: float
    max_reward: float
    steps: int | None  # None for lerobot-eval, which does not store it
    metrics: Mapping[str, float]  # the last step's info["metrics"]
    video: Path | None

    @property
    def seed(self) -> int:
        """Of the simulator and of the agent."""
        return self.key.seed


@dataclass(frozen=True)
class Results:
    """A finished evaluation. With several latencies, the figures and `episodes` are the first one's."""

    folder: Path
    pc_success: float  # percent
    pc_success_ci95: tuple[float, float]  # Wilson's interval, in percent
    n_success: int
    n_episodes: int  # of all tasks together
    avg_sum_reward: float
    avg_max_reward: float
    latency_ms: float  # at which these episodes ran
    caveats: tuple[str, ...]  # what a reader of the score must know, such as that episodes were cut short
    episodes: tuple[EpisodeResult, ...] = field(repr=False)  # by task, then by index
    by_latency: Mapping[float, "Results"] = field(repr=False)  # by milliseconds; empty unless several ran
    metrics: Json = field(repr=False)  # all of metrics.json; empty for lerobot-eval


@dataclass(frozen=True)
class ReplayResult:
    """What `replay` did. An episode that differs from the simulator is an error, so none of these did."""

    n_episodes: int
    n_steps: int
    n_checked: int  # episodes that were simulated again; the others came from the bag's own frames
    videos: tuple[Path, ...] = ()
    dataset: Path | None = None
