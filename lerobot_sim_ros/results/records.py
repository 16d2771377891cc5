"""Defines the records that the Python API returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..core.conditions import NOMINAL, canonical_condition
from ..core.episode.records import EpisodeKey
from ..core.errors import UsageError
from ..core.inference import SYNC
from ..core.settings import Json


@dataclass(frozen=True)
class EpisodeResult:
    """Holds the score of one episode."""

    key: EpisodeKey
    task: str  # The instruction. Empty if the results folder does not store it.
    success: bool  # Whether `is_success` was true at any step.
    sum_reward: float
    max_reward: float
    steps: int | None  # None for lerobot-eval, which does not store it.
    metrics: Mapping[str, float]  # The last step's info["metrics"].
    video: Path | None

    @property
    def seed(self) -> int:
        """Return the episode's seed, which both the simulator and the agent use."""
        return self.key.seed


@dataclass(frozen=True)
class Results:
    """Holds the scores of a finished evaluation, or of one of its cells.

    A cell is one combination of agent, condition, inference type and latency. For a complete evaluation, the figures
    and `episodes` are those of its first cell, and `cells` lists every cell.
    """

    folder: Path  # The folder that contains eval_info.json.
    run_folder: Path  # The folder that contains the bag and metrics.json. For a cell, its evaluation's folder.
    pc_success: float  # The success rate in percent.
    pc_success_ci95: tuple[float, float]  # In percent. Wilson's interval, unless the cell stopped early.
    n_success: int
    n_episodes: int  # The total over all tasks.
    avg_sum_reward: float
    avg_max_reward: float
    latency_ms: float  # The simulated latency at which these episodes ran.
    caveats: tuple[str, ...]  # Warnings needed to interpret the score, such as that episodes were cut short.
    episodes: tuple[EpisodeResult, ...] = field(repr=False)  # Sorted by task, then by episode index.
    by_latency: Mapping[float, "Results"] = field(repr=False)  # By latency in ms. Empty unless several ran.
    metrics: Json = field(repr=False)  # The content of the run's metrics.json. Empty for lerobot-eval.
    agent: str = ""  # The agent's name. Empty for lerobot-eval.
    condition: str = NOMINAL  # As the user typed it.
    inference: str = SYNC
    # The next three figures are None if the results folder does not store them.
    held_share: float | None = None  # The share of steps without a new action.
    chunk_jump: float | None = None  # The mean distance from a chunk's last played action to the next chunk's first.
    step_change: float | None = None  # The mean distance between consecutive actions within a chunk.
    training_step: int | None = None  # Known only for a checkpoint in lerobot-train's folder layout.
    stopped_early: bool = False  # If true, the score is biased.
    cells: tuple["Results", ...] = field(default=(), repr=False)  # In the order of the flags. Empty for a cell.

    def cell(
        self,
        agent: str | None = None,
        condition: str | None = None,
        latency_ms: float | None = None,
        inference: str | None = None,
    ) -> "Results":
        """Return the results of the first cell that has the given agent, condition, latency and inference type.

        An argument that is None matches any value. Raises a UsageError if no cell matches.
        """
        cells = self.cells or (self,)
        for cell in cells:
            is_condition = condition is None or canonical_condition(condition) == canonical_condition(cell.condition)
            is_timing = latency_ms in (None, cell.latency_ms) and inference in (None, cell.inference)
            if agent in (None, cell.agent) and is_condition and is_timing:
                return cell
        axes = {"Agents": "agent", "Conditions": "condition", "Latencies": "latency_ms", "Inferences": "inference"}
        values = {title: dict.fromkeys(str(getattr(cell, axis)) for cell in cells) for title, axis in axes.items()}
        choices = " ".join(f"{title}: {', '.join(names)}." for title, names in values.items())
        raise UsageError(f"No such cell in these results. Choose from these values. {choices}")

    @property
    def best(self) -> "Results":
        """Return the results of the best agent, under the run's first condition, inference type and latency.

        The best agent is the one with the most successes under those settings. Agents that `--eval.stop_early` dropped
        are not considered.
        """
        return self.cell(agent=self.metrics.get("best_agent") if self.cells else None)


@dataclass(frozen=True)
class ReplayResult:
    """Describes what `replay` did.

    A replayed episode that differs from its recording raises an error, so none of the episodes counted here differed.
    """

    n_episodes: int
    n_steps: int
    n_checked: int  # The episodes that were simulated again. The others were read from the bag's frames.
    videos: tuple[Path, ...] = ()
    dataset: Path | None = None
