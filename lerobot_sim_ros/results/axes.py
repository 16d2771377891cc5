"""The four axes of a run's grid: the words that name a place on each, and the baseline of each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ..core.conditions import FACTORS, levels_of
from ..core.episode.records import Cell
from ..core.inference import INFERENCES
from .cells import CellScores


@dataclass(frozen=True)
class Axis:
    """One thing that a run can vary."""

    field: str  # of `Cell`
    plural: str
    preposition: str
    unit: str  # follows a label in a sentence
    label: Callable[[CellScores], str]  # such as "camera:2" or "100 ms"

    def value(self, cell: CellScores) -> str | float:
        """Return the cell's place on this axis as its keys spell it. The default place is empty or zero."""
        value: str | float = getattr(cell.cell, self.field)
        return value

    def labels(self, cells: Sequence[CellScores]) -> list[str]:
        """List the labels that occur among the cells, each once."""
        return list(dict.fromkeys(map(self.label, cells)))

    def phrase(self, labels: str) -> str:
        """Turn one or more labels into a part of a sentence, such as "with async inference"."""
        return f"{self.preposition} {labels}{self.unit}"

    def moved(self, cell: CellScores, to: CellScores) -> Cell:
        """Return the cell that has the place of `to` on this axis, and the place of `cell` on the other axes."""
        place: dict[str, Any] = {self.field: self.value(to)}
        return cell.cell._replace(**place)


AGENT = Axis("agent", "agents", "for", "", lambda cell: cell.agent)
CONDITION = Axis("condition", "conditions", "under", "", lambda cell: cell.condition)
INFERENCE = Axis("inference", "types of inference", "with", " inference", lambda cell: cell.inference)
LATENCY = Axis("latency_ms", "latencies", "at", "", lambda cell: f"{cell.cell.latency_ms:g} ms")
AXES = (AGENT, CONDITION, INFERENCE, LATENCY)


class Scope:
    """Names places in one run, by the axes that the run varies or sets."""

    def __init__(self, cells: Sequence[CellScores]) -> None:
        self._cells = cells
        self._named = [axis for axis in AXES if any(map(axis.value, cells))]

    def of(self, cell: CellScores, without: Axis | None = None) -> str:
        """Return the words that follow a score to name its cell, such as " for 020000 under nominal at 100 ms"."""
        return "".join(f" {axis.phrase(axis.label(cell))}" for axis in self._named if axis is not without)

    def across(self, without: Axis) -> str:
        """Return the words for every place on the other axes, such as " for any of the 3 agents at 0 ms"."""
        words = ""
        for axis in self._named:
            if axis is without:
                continue
            labels = axis.labels(self._cells)
            if len(labels) == 1:
                words += f" {axis.phrase(labels[0])}"
            else:
                words += f" {axis.preposition} any of the {len(labels)} {axis.plural}"
        return words


def leaders(cells: Sequence[CellScores]) -> list[CellScores]:
    """Return the cells that share the most successes under the first condition, inference and latency.

    The one that counts as the best comes first: it has the most successes in all of its agent's cells, or is the later
    one. A dropped agent never leads, because it has fewer episodes or fewer successes than the agent that beat it.
    """
    rivals = [cell for cell in cells if cell.cell[1:] == cells[0].cell[1:]]
    most = max((len(cell.scores), cell.total["n_success"]) for cell in rivals)
    level = [cell for cell in reversed(rivals) if (len(cell.scores), cell.total["n_success"]) == most]
    return sorted(level, key=lambda first: -sum(x.total["n_success"] for x in cells if x.agent == first.agent))


def baselines(cells: Sequence[CellScores]) -> dict[Axis, CellScores]:
    """Return, for each axis, a cell at the place that the other places on that axis are compared with.

    Those are the best agent, nominal, sync and the lowest latency. A run without nominal uses its mildest condition,
    and a run without sync uses async.
    """
    return {
        AGENT: leaders(cells)[0],
        CONDITION: min(cells, key=_severity),
        INFERENCE: min(cells, key=lambda cell: INFERENCES.index(cell.inference)),
        LATENCY: min(cells, key=lambda cell: cell.cell.latency_ms),
    }


def listed(names: Sequence[str], most: int = 6, conjunction: str = "and") -> str:
    """Join names as a sentence does. A list of more than `most` ends with the number of names that are left out."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    return f"{', '.join(names[:-1])} {conjunction} {names[-1]}" if len(names) > 1 else names[0]


def _severity(cell: CellScores) -> tuple[int, list[tuple[int, int]]]:
    levels = levels_of(cell.cell.condition)
    return sum(levels.values()), [(FACTORS.index(factor), level) for factor, level in levels.items()]
