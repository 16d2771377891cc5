"""Runs all paired significance tests of an evaluation, and corrects them together for multiple testing.

The findings and all tables take their verdicts from here, so that they agree.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..core.episode.records import Cell
from .axes import AGENT, AXES, Axis, baselines
from .cells import CellScores
from .statistics.sequential import ALPHA
from .statistics.significance import holm_corrected, paired_p_values


class Contrast(NamedTuple):
    """Holds the paired test of one cell's success rate against a baseline cell, on the episodes that both ran.

    The two cells differ on exactly one axis: the agent, the condition, the inference type or the latency.
    """

    axis: Axis
    cell: CellScores
    baseline: CellScores
    points: float  # The cell's success rate minus the baseline's, in percentage points.
    p_value: float
    corrected_p: float  # Corrected by Holm's method, over all tests of the run.

    @property
    def significant(self) -> bool:
        """Return whether the difference is significant after the correction for multiple tests."""
        return self.corrected_p < ALPHA

    @property
    def p_text(self) -> str:
        """Return the p-value as text, followed by the corrected p-value if that differs."""
        plain, corrected = f"{self.p_value:.2g}", f"{self.corrected_p:.2g}"
        return f"p = {plain}" if plain == corrected else f"p = {plain}, corrected {corrected}"

    def reversed(self) -> "Contrast":
        """Return the same test with the cell and its baseline swapped."""
        return self._replace(cell=self.baseline, baseline=self.cell, points=0.0 - self.points)

    def interval(self) -> tuple[float, float]:
        """Compute the 95% interval of the difference in success, without a correction for multiple tests."""
        comparison = self.cell.against(self.baseline)
        assert comparison is not None
        return comparison.interval

    def verdict(self, interval: tuple[float, float]) -> str:
        """Return the test's verdict as text for a table, such as "significant".

        The p-values are added where the uncorrected `interval` suggests the opposite verdict.
        """
        low, high = interval
        excludes_zero = low > 0 or high < 0
        if self.significant:
            return "significant" if excludes_zero else f"significant: {self.p_text}"
        if excludes_zero:
            return f"not significant: {self.p_text}"
        return "" if self.points else "tied"


class Contrasts:
    """Tests each cell against the baseline condition, inference type and latency, and against every other agent.

    All pairs of agents count towards the correction, because the best agent is chosen from these same scores.
    """

    def __init__(self, cells: Sequence[CellScores]) -> None:
        self._cells = {cell.cell: cell for cell in cells}
        self.baselines = baselines(cells)
        episodes = _episode_bits(cells)
        pairs, counts = [], []
        for axis, cell, baseline in self._pairs():
            (ran, solved), (baseline_ran, baseline_solved) = episodes[cell.cell], episodes[baseline.cell]
            if shared := ran & baseline_ran:  # Two cells of a shard may have no episode in common.
                gained, lost = solved & ~baseline_solved & shared, baseline_solved & ~solved & shared
                stopped_early = cell.stopped_early or baseline.stopped_early
                pairs.append((axis, cell, baseline))
                counts.append((shared.bit_count(), gained.bit_count(), lost.bit_count(), stopped_early))
        n_shared, n_gained, n_lost, stopped = np.array(counts, np.int64).reshape(-1, 4).T
        p_values = paired_p_values(n_gained, n_lost, stopped.astype(bool))
        figures = np.column_stack([100 * (n_gained - n_lost) / n_shared, p_values, holm_corrected(p_values)])
        self.all = [Contrast(*pair, *row) for pair, row in zip(pairs, figures.tolist(), strict=True)]
        self._by_cells = {(contrast.cell.cell, contrast.baseline.cell): contrast for contrast in self.all}

    def between(self, cell: Cell, baseline: Cell) -> Contrast | None:
        """Return the paired test between two cells of the run, or None if they were not tested against each other.

        A cell is one combination of agent, condition, inference type and latency.
        """
        if opposite := self._by_cells.get((baseline, cell)):
            return opposite.reversed()
        return self._by_cells.get((cell, baseline))

    def from_baseline(self, cell: CellScores, axis: Axis) -> Contrast | None:
        """Return the test of a cell against the baseline on one axis, such as against the lowest latency.

        Returns None if the cell is itself the baseline, or if the baseline's episodes are in another shard.
        """
        return self.between(cell.cell, axis.moved(cell, to=self.baselines[axis]))

    def of_later_checkpoints(self) -> list[Contrast]:
        """List the tests of each checkpoint against the earlier checkpoints of the same training run."""
        found = []
        for contrast in self.all:
            step, other_step = contrast.cell.training_step, contrast.baseline.training_step
            if step is None or other_step is None or step == other_step:
                continue
            if contrast.cell.training_run == contrast.baseline.training_run:
                found.append(contrast if step > other_step else contrast.reversed())
        return found

    def regressions(self) -> dict[Cell, Contrast]:
        """Map each cell that is significantly worse than an earlier checkpoint to the test with the largest decline."""
        falls = [contrast for contrast in self.of_later_checkpoints() if contrast.significant and contrast.points < 0]
        return {fall.cell.cell: fall for fall in sorted(falls, key=lambda fall: -fall.points)}

    def _pairs(self) -> Iterator[tuple[Axis, CellScores, CellScores]]:
        rivals: dict[Cell, list[CellScores]] = {}
        for cell in self._cells.values():
            rivals.setdefault(cell.cell._replace(agent=""), []).append(cell)
            for axis in AXES:
                baseline = self._cells.get(axis.moved(cell, to=self.baselines[axis]), cell)
                if axis is not AGENT and baseline is not cell:
                    yield axis, cell, baseline
        for group in rivals.values():
            for baseline, cell in combinations(group, 2):
                yield AGENT, cell, baseline


def _episode_bits(cells: Sequence[CellScores]) -> dict[Cell, tuple[int, int]]:
    """Return two bit sets for each cell: the episodes that it ran, and the episodes that it solved.

    Bit sets keep the tests fast, since a run may have 100,000 pairs of cells.
    """
    places: dict[tuple[object, ...], int] = {}
    bits = {}
    for cell in cells:
        ran = solved = 0
        for score in cell.scores:
            bit = 1 << places.setdefault((score.key.task, score.key.episode_index), len(places))
            ran |= bit
            if score.success:
                solved |= bit
        bits[cell.cell] = ran, solved
    return bits
