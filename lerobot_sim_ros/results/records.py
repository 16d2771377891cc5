"""What the Python API returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..core.conditions import NOMINAL, as_in_key
from ..core.episode.records import EpisodeKey
from ..core.errors import UsageError
from ..core.inference import SYNC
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
    """A finished evaluation, or one of its cells. An evaluation's own figures and `episodes` are its first cell's."""

    folder: Path  # that has its eval_info.json
    run_folder: Path  # that has the bag and metrics.json; for a cell, that of its evaluation
    pc_success: float  # percent
    pc_success_ci95: tuple[float, float]  # in percent; Wilson's, unless it stopped early
    n_success: int
    n_episodes: int  # of all tasks together
    avg_sum_reward: float
    avg_max_reward: float
    latency_ms: float  # at which these episodes ran
    caveats: tuple[str, ...]  # what a reader of the score must know, such as that episodes were cut short
    episodes: tuple[EpisodeResult, ...] = field(repr=False)  # by task, then by index
    by_latency: Mapping[float, "Results"] = field(repr=False)  # by milliseconds; empty unless several ran
    metrics: Json = field(repr=False)  # all of the run's metrics.json; empty for lerobot-eval
    agent: str = ""  # its name; empty for lerobot-eval
    condition: str = NOMINAL  # as it was typed
    inference: str = SYNC
    held_share: float | None = None  # of all steps; like the next two, None where the folder does not have it
    chunk_jump: float | None = None  # mean distance from the last action played of a chunk to the first of the next
    step_change: float | None = None  # the same between the actions of one chunk
    training_step: int | None = None  # of a checkpoint in lerobot-train's folders
    stopped_early: bool = False  # if so, its score is biased
    cells: tuple["Results", ...] = field(default=(), repr=False)  # in the order of the flags; a cell itself has none

    def cell(
        self,
        agent: str | None = None,
        condition: str | None = None,
        latency_ms: float | None = None,
        inference: str | None = None,
    ) -> "Results":
        """The first cell that has these values. Raises a UsageError if there is none."""
        cells = self.cells or (self,)
        for cell in cells:
            is_condition = condition is None or as_in_key(condition) == as_in_key(cell.condition)
            is_timing = latency_ms in (None, cell.latency_ms) and inference in (None, cell.inference)
            if agent in (None, cell.agent) and is_condition and is_timing:
                return cell
        axes = {"Agents": "agent", "Conditions": "condition", "Latencies": "latency_ms", "Inferences": "inference"}
        values = {title: dict.fromkeys(str(getattr(cell, axis)) for cell in cells) for title, axis in axes.items()}
        raise UsageError(" ".join(["No such cell.", *(f"{title}: {', '.join(x)}." for title, x in values.items())]))

    @property
    def best(self) -> "Results":
        """The first cell of the agent with the most successes there, among those that were not dropped."""
        return self.cell(agent=self.metrics.get("best_agent") if self.cells else None)


@dataclass(frozen=True)
class ReplayResult:
    """What `replay` did. An episode that differs from the simulator is an error, so none of these did."""

    n_episodes: int
    n_steps: int
    n_checked: int  # episodes that were simulated again; the others came from the bag's own frames
    videos: tuple[Path, ...] = ()
    dataset: Path | None = None
