"""A run's scores cell by cell: each agent under each condition and inference, at each latency."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ..core.conditions import NOMINAL, as_in_key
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
    """One cell that has episodes. `agent` and `condition` are as the user knows them."""

    cell: Cell
    agent: str
    condition: str
    title: str  # names it by the axes that the run has; empty in a run that has none
    training_run: str  # empty unless there are several
    training_step: int | None
    effective_ms: float  # the latency in whole steps
    folder: str  # of its eval_info.json, relative to the results
    scores: list[Score]
    total: Json  # of its scores
    difference: Comparison | None = None  # from the run's first cell, for metrics.json. Tables use `Contrasts`.

    @property
    def stopped_early(self) -> bool:
        """Whether it has fewer episodes because of how they went."""
        return self.scores[0].stopped_early

    @property
    def inference(self) -> str:
        """As `--inference.type` names it."""
        return self.cell.inference or SYNC

    @property
    def motion(self) -> Json:
        """The share of held steps, and the mean change of the action between chunks and within them."""
        return mean_motion([score.motion for score in self.scores])

    def against(self, other: "CellScores") -> Comparison | None:
        """This one as B, on the episodes that both have. None if there are none, as may be in a shard."""
        theirs, ours = other._successes, self._successes
        stopped = self.stopped_early or other.stopped_early
        return Comparison.paired(theirs, ours, stopped) if theirs.keys() & ours.keys() else None

    def to_json(self) -> Json:
        """Its entry in `metrics.json`."""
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
    """In the order of the flags."""
    grid, by_cell, fps = header.grid, grouped(scores, lambda key: key.cell), header.description.fps
    typed = {as_in_key(condition): condition for condition in grid.conditions}
    cells: list[CellScores] = []
    for cell, folder in zip(grid.cells(), _folders(header), strict=True):
        if members := by_cell.get(cell):
            checkpoint = header.checkpoint(cell.agent)
            agent = cell.agent or label_of({"kind": header.first_agent["kind"], **checkpoint})
            under = typed[cell.condition] if any(typed) else ""
            how, when = (
                (cell.inference or SYNC) * grid.names_inference,
                f"{cell.latency_ms:g} ms" * any(grid.latencies_ms),
            )
            title = ", ".join(filter(None, (cell.agent, under, how, when)))
            effective_ms = latency_steps(cell.latency_ms, fps) * 1000 / fps
            names = agent, typed[cell.condition], title
            training = checkpoint.get("training_run", ""), checkpoint.get("training_step")
            own = CellScores(cell, *names, *training, effective_ms, folder, members, aggregate(members))
            cells.append(replace(own, difference=own.against(cells[0])) if cells else own)
    return cells


def has_timing(cells: Sequence[CellScores]) -> bool:
    """Whether any has a latency, or another inference than sync. Only then is their motion shown."""
    return any(cell.cell.latency_ms or cell.cell.inference for cell in cells)


def latency_folder(latency_ms: float) -> str:
    """Of a cell, in a run that varies nothing but the latency."""
    return f"latency_{latency_ms:g}ms"


def _folders(header: Header) -> Iterator[str]:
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
