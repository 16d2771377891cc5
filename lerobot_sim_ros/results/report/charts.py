"""The report's line charts, as coordinates for its SVG."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ...core.episode.records import Floats
from ..cells import CellScores
from ..scores import Score

LEFT, RIGHT, TOP, BOTTOM = 52, 380, 12, 182  # in a view box of 400 by 225
MOST_LINES = 6  # there are no more colours that differ enough
CURVE_POINTS = 60
LABEL_WIDTH = 40


@dataclass(frozen=True)
class Point:
    """`interval` is of y. A point with a `label` gets a mark."""

    x: float
    y: float
    interval: Sequence[float] = ()
    label: str = ""


class Chart:
    """Named lines over one pair of axes."""

    def __init__(self, title: str, x_label: str, lines: dict[str, list[Point]], percent: bool) -> None:
        self.title, self.x_label, self.left_out = title, x_label, max(0, len(lines) - MOST_LINES)
        self.lines = {name: sorted(line, key=lambda point: point.x) for name, line in list(lines.items())[:MOST_LINES]}
        points = [point for line in self.lines.values() for point in line]
        xs, ys = sorted({point.x for point in points}), [point.y for point in points]
        self._xs, self._ys = (xs[0], xs[-1]), (0, 100) if percent else (min(ys), max(ys))
        self.y_ticks = {y: f"{y:.3g}{'%' * percent}" for y in np.linspace(self._ys[0], self._ys[1], 5).tolist()}
        self.x_ticks = [xs[0]]
        for x in xs:
            if self.across(x) - self.across(self.x_ticks[-1]) >= LABEL_WIDTH * (1 if percent else 2):
                self.x_ticks.append(x)

    def across(self, x: float) -> float:
        """In the view box."""
        return _placed(x, self._xs, LEFT + 8, RIGHT - 8)

    def down(self, y: float) -> float:
        """In the view box."""
        return _placed(y, self._ys, BOTTOM, TOP)


def training_chart(cells: Sequence[CellScores]) -> Chart | None:
    """A line for each training run and condition, at the first inference and latency. None without two steps."""
    lines: dict[str, list[Point]] = {}
    for cell in cells:
        if cell.training_step is not None and cell.cell[2:] == cells[0].cell[2:]:
            name = ", ".join(filter(None, (cell.training_run, cell.condition)))
            lines.setdefault(name, []).append(_success(cell.training_step, cell))
    if len({point.x for line in lines.values() for point in line}) < 2:
        return None
    return Chart("Success against training step", "training step", lines, percent=True)


def latency_chart(sweeps: dict[str, list[CellScores]]) -> Chart:
    """A line for each agent, condition and inference."""
    lines = {name: [_success(cell.cell.latency_ms, cell) for cell in cells] for name, cells in sweeps.items()}
    return Chart("Success against latency", "latency of each inference, ms", lines, percent=True)


def reward_chart(scores: Sequence[Score]) -> Chart:
    """The mean reward of successes and of failures at each step. An episode that has ended keeps its last."""
    lines = {}
    for name, success in (("successes", True), ("failures", False)):
        if rewards := [score.rewards for score in scores if score.success == success]:
            steps = np.arange(max(map(len, rewards)))
            means = np.mean([_finite(each.take(steps, mode="clip")) for each in rewards], axis=0)
            lines[name] = [Point(step + 1, float(means[step])) for step in _outline(means, CURVE_POINTS)]
    return Chart("Mean reward", "step", lines, percent=False)


def sparkline(rewards: Floats) -> str:
    """One episode's rewards as about 32 digits in base 36, from its lowest to its highest."""
    values = _finite(rewards)
    heights = (values[_outline(values, 32)] - values.min()) / (np.ptp(values) or 1)
    return "".join("0123456789abcdefghijklmnopqrstuvwxyz"[round(35 * height)] for height in heights.tolist())


def _success(x: float, cell: CellScores) -> Point:
    total = cell.total
    label = f"{cell.title}: {total['pc_success']:.1f}%{', stopped early' if cell.stopped_early else ''}"
    return Point(x, total["pc_success"], total["pc_success_ci95"], label)


def _outline(values: np.ndarray, stretches: int) -> list[int]:
    """Choose the steps to draw: both ends, the highest, the lowest, and the most unusual step of each stretch."""
    count = len(values)
    if count <= stretches:
        return list(range(count))
    starts = np.arange(stretches) * count // stretches
    windows = starts[:, None] + np.arange(math.ceil(count / stretches))
    chosen = starts + np.abs(values - np.median(values))[windows].argmax(axis=1)
    return sorted({0, count - 1, int(values.argmin()), int(values.argmax()), *chosen.tolist()})


def _finite(rewards: Floats) -> np.ndarray:
    return np.where(np.isfinite(rewards), rewards, 0).astype(np.float64)


def _placed(value: float, span: Iterable[float], start: float, end: float) -> float:
    low, high = span
    return round(start + (end - start) * ((value - low) / (high - low) if high > low else 0.5), 1)
