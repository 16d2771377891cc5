"""Describes the four axes that a run can vary: agent, condition, inference type and latency.

It provides the words that name a value on each axis, and chooses the baseline that the other values are compared with.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ..core.conditions import FACTORS, levels_of
from ..core.episode.records import Cell
from ..core.inference import INFERENCES
from .cells import CellScores


@dataclass(frozen=True)
class Axis:
    """Describes one thing that an evaluation can vary, such as the latency, and how to name it in a sentence."""

    field: str  # The name of the field in `Cell`.
    plural: str
    preposition: str
    unit: str  # The text that follows a label in a sentence.
    label: Callable[[CellScores], str]  # Returns a label such as "camera:2" or "100 ms".

    def value(self, cell: CellScores) -> str | float:
        """Return the value of this setting, such as the latency, with which the scores were measured.

        A setting that is at its default has the value "" or 0.
        """
        value: str | float = getattr(cell.cell, self.field)
        return value

    def labels(self, cells: Sequence[CellScores]) -> list[str]:
        """List the distinct values that this setting has among the scores, as labels such as "0 ms" and "100 ms"."""
        return list(dict.fromkeys(map(self.label, cells)))

    def phrase(self, labels: str) -> str:
        """Turn the label of one of this setting's values into a phrase, such as "async" into "with async inference"."""
        return f"{self.preposition} {labels}{self.unit}"

    def moved(self, cell: CellScores, to: CellScores) -> Cell:
        """Return the agent, condition, inference type and latency of `cell`, with one of the four taken from `to`.

        The one that is replaced is the setting that this `Axis` describes.
        """
        place: dict[str, Any] = {self.field: self.value(to)}
        return cell.cell._replace(**place)


AGENT = Axis("agent", "agents", "for", "", lambda cell: cell.agent)
CONDITION = Axis("condition", "conditions", "under", "", lambda cell: cell.condition)
INFERENCE = Axis("inference", "types of inference", "with", " inference", lambda cell: cell.inference)
LATENCY = Axis("latency_ms", "latencies", "at", "", lambda cell: f"{cell.cell.latency_ms:g} ms")
AXES = (AGENT, CONDITION, INFERENCE, LATENCY)


class Scope:
    """Builds the phrases that say which agent, condition, inference type and latency a score belongs to.

    Each of the four is mentioned only if some score in the run has a value other than the default for it.
    """

    def __init__(self, cells: Sequence[CellScores]) -> None:
        self._cells = cells
        self._named = [axis for axis in AXES if any(map(axis.value, cells))]

    def of(self, cell: CellScores, without: Axis | None = None) -> str:
        """Return a phrase that names the agent, condition, inference type and latency of some scores.

        An example is " for 020000 under nominal at 100 ms", where 020000 is a checkpoint's name. The setting `without`
        is left out.
        """
        return "".join(f" {axis.phrase(axis.label(cell))}" for axis in self._named if axis is not without)

    def across(self, without: Axis) -> str:
        """Return a phrase that covers all of the run's agents, conditions, inference types and latencies.

        An example is " for any of the 3 agents at 0 ms". The setting `without` is left out.
        """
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
    """Return the scores of the agent with the most successes, or of all agents that are tied for the most.

    Agents are ranked under the run's first condition, inference type and latency. The first entry of the result counts
    as the best agent. A tie goes to the agent with the most successes in the whole run, and then to the agent that
    comes later in the run.

    An agent that `--eval.stop_early` dropped never leads, because it has fewer episodes or fewer successes than the
    agent that beat it.
    """
    rivals = [cell for cell in cells if cell.cell[1:] == cells[0].cell[1:]]
    most = max((len(cell.scores), cell.total["n_success"]) for cell in rivals)
    tied = [cell for cell in reversed(rivals) if (len(cell.scores), cell.total["n_success"]) == most]
    return sorted(tied, key=lambda lead: -sum(cell.total["n_success"] for cell in cells if cell.agent == lead.agent))


def baselines(cells: Sequence[CellScores]) -> dict[Axis, CellScores]:
    """Choose the agent, condition, inference type and latency with which all the others are compared.

    They are the best agent, the `nominal` condition (the unchanged world), sync inference and the lowest latency. A run
    without `nominal` uses its mildest condition, and a run without sync uses async. The result maps each of the four
    settings to some scores that were measured with the chosen value.
    """
    return {
        AGENT: leaders(cells)[0],
        CONDITION: min(cells, key=_severity),
        INFERENCE: min(cells, key=lambda cell: INFERENCES.index(cell.inference)),
        LATENCY: min(cells, key=lambda cell: cell.cell.latency_ms),
    }


def listed(names: Sequence[str], most: int = 6, conjunction: str = "and") -> str:
    """Join names as in "a, b and c". A list longer than `most` is shortened, and ends in "and N others"."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    return f"{', '.join(names[:-1])} {conjunction} {names[-1]}" if len(names) > 1 else names[0]


def _severity(cell: CellScores) -> tuple[int, list[tuple[int, int]]]:
    """Return a sort key that puts the scores with the mildest change to the world first.

    The key starts with the sum of the condition's strengths, which is 3 for `light:1+mass:2`.
    """
    levels = levels_of(cell.cell.condition)
    return sum(levels.values()), [(FACTORS.index(factor), level) for factor, level in levels.items()]
