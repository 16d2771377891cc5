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
    """Holds a paired significance test between two success rates, `cell` and `baseline`, on their shared episodes.

    The two were measured with the same settings, except for the one that `axis` names: the agent, the condition, the
    inference type or the latency.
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
        """Return the same test with its two sides, `cell` and `baseline`, swapped."""
        return self._replace(cell=self.baseline, baseline=self.cell, points=0.0 - self.points)

    def interval(self) -> tuple[float, float]:
        """Compute the 95% interval of the difference in success, without a correction for multiple tests."""
        comparison = self.cell.against(self.baseline)
        assert comparison is not None
        return comparison.interval

    def verdict(self, interval: tuple[float, float]) -> str:
        """Return the test's verdict as text for a table, such as "significant".

        `interval` is the confidence interval of the difference, which is not corrected for multiple tests. If it seems
        to contradict the verdict, the text includes the p-values.
        """
        low, high = interval
        excludes_zero = low > 0 or high < 0
        if self.significant:
            return "significant" if excludes_zero else f"significant: {self.p_text}"
        if excludes_zero:
            return f"not significant: {self.p_text}"
        return "" if self.points else "tied"


class Contrasts:
    """Runs all paired significance tests between the success rates of one evaluation.

    Each condition, inference type and latency is tested against its baseline, such as the lowest latency. Each agent is
    tested against every other agent. All pairs of agents count towards the correction for multiple tests, because the
    best agent is chosen from these same scores.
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
        """Return the test of the scores `cell` against those that differ only by having the baseline value of `axis`.

        If `axis` is the latency, for example, the test is against the lowest latency. Returns None if `cell` itself has
        the baseline value, or if the baseline's episodes are in another shard of the run.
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
        """Find the scores that are significantly worse than those of an earlier checkpoint of the same training run.

        Each is mapped to its test against the earlier checkpoint from which it declined the most.
        """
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
    """Return two bit sets for each group of scores: the episodes that were run, and the episodes that were solved.

    Bit sets keep the significance tests fast, since a run may have 100,000 pairs of groups to compare.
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
