"""Groups a run's scores into cells: one for each combination of agent, condition, inference type and latency."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ..core.conditions import NOMINAL, canonical_condition
from ..core.episode.conventions import latency_steps
from ..core.episode.records import Cell, EpisodeKey
from ..core.inference import SYNC
from ..core.run.agent_spec import label_of
from ..core.run.header import Header
from ..core.settings import Json
from ..core.system.files import file_name, numbered
from .motion import mean_motion
from .scores import Score, aggregate, grouped
from .statistics.compare import Comparison


@dataclass(frozen=True)
class CellScores:
    """Holds the episode scores of one cell (a combination of agent, condition, inference type and latency).

    The cell has at least one episode. `agent` and `condition` are the names that are shown to the user.
    """

    cell: Cell
    agent: str
    condition: str
    title: str  # Such as "020000, camera:2, 100 ms". It omits whatever the run leaves at its default.
    training_run: str  # Empty unless the checkpoints come from several training runs.
    training_step: int | None
    effective_ms: float  # The latency, rounded up to whole steps.
    folder: str  # The folder of the cell's eval_info.json, relative to the output folder.
    scores: list[Score]
    total: Json  # The aggregate of `scores`.
    difference: Comparison | None = None  # metrics.json stores this comparison with the run's first cell.

    @property
    def stopped_early(self) -> bool:
        """Return whether `--eval.stop_early` stopped this agent before it had run all of its episodes."""
        return self.scores[0].stopped_early

    @property
    def inference(self) -> str:
        """Return the inference type as `--inference.type` spells it, such as `sync`."""
        return self.cell.inference or SYNC

    @property
    def motion(self) -> Json:
        """Return figures for how smoothly the agent moved.

        They are the share of steps without a new action, and the mean distances between consecutive actions from
        different chunks and from the same chunk.
        """
        return mean_motion([score.motion for score in self.scores])

    def against(self, other: "CellScores") -> Comparison | None:
        """Compare these scores with the `other` scores, on the episodes that both have.

        In the result, A is `other` and B is `self`. Returns None if they share no episode, which can happen in one
        shard of a split run.
        """
        theirs, ours = other._successes, self._successes
        stopped = self.stopped_early or other.stopped_early
        return Comparison.paired(theirs, ours, stopped) if theirs.keys() & ours.keys() else None

    def to_json(self) -> Json:
        """Return these scores as an entry of the `cells` list in `metrics.json`."""
        return {
            "agent": self.agent,
            "condition": self.condition,
            "latency_ms": self.cell.latency_ms,
            "inference": self.inference,
            "training_step": self.training_step,
            **self.total,
            **self.motion,
            "stopped_early": self.stopped_early,
            "difference": self.difference and self.difference.to_json(),
            "folder": self.folder,
        }

    @cached_property
    def _successes(self) -> dict[EpisodeKey, bool]:
        return {score.key.in_cell(Cell()): score.success for score in self.scores}


def cells_of(header: Header, scores: Sequence[Score]) -> list[CellScores]:
    """Group the scores by agent, condition, inference type and latency, in the order that the flags gave them."""
    grid, by_cell, fps = header.grid, grouped(scores, lambda key: key.cell), header.description.fps
    typed = {canonical_condition(condition): condition for condition in grid.conditions}
    cells: list[CellScores] = []
    for cell, folder in zip(grid.cells(), _folders(header), strict=True):
        if members := by_cell.get(cell):
            checkpoint = header.checkpoint(cell.agent)
            agent = cell.agent or label_of({"kind": header.first_agent["kind"], **checkpoint})
            condition = typed[cell.condition] if any(typed) else ""
            inference = (cell.inference or SYNC) if grid.has_async_inference else ""
            latency = f"{cell.latency_ms:g} ms" if any(grid.latencies_ms) else ""
            title = ", ".join(filter(None, (cell.agent, condition, inference, latency)))
            effective_ms = latency_steps(cell.latency_ms, fps) * 1000 / fps
            names = agent, typed[cell.condition], title
            training = checkpoint.get("training_run", ""), checkpoint.get("training_step")
            scored = CellScores(cell, *names, *training, effective_ms, folder, members, aggregate(members))
            cells.append(replace(scored, difference=scored.against(cells[0])) if cells else scored)
    return cells


def has_timing(cells: Sequence[CellScores]) -> bool:
    """Return whether any of the scores were measured with a latency, or with an inference type other than sync.

    Only then do the tables show how often the robot had no new action, and how far the actions jumped between chunks.
    """
    return any(cell.cell.latency_ms or cell.cell.inference for cell in cells)


def latency_folder(latency_ms: float) -> str:
    """Return the name of the subfolder for one latency's results, in a run that varies only the latency."""
    return f"latency_{latency_ms:g}ms"


def _folders(header: Header) -> Iterator[str]:
    """Yield a unique results folder for each combination of agent, condition, inference type and latency.

    The folders are relative to the run's output folder.
    """
    grid, taken = header.grid, set()
    for cell in grid.cells():
        latency = f"{cell.latency_ms:g}ms" if len(grid.latencies_ms) > 1 else ""
        inference = (cell.inference or SYNC) if len(grid.inferences) > 1 else ""
        name = "_".join(filter(None, (file_name(cell.agent), file_name(cell.condition or NOMINAL), inference, latency)))
        if grid.varies_only_latency:
            wanted = Path(latency_folder(cell.latency_ms) if latency else ".")
        else:
            wanted = Path("cells", name)
        folder = next(path for path in map(str, numbered(wanted)) if path.casefold() not in taken)
        taken.add(folder.casefold())
        yield folder
