"""Computes the SVG coordinates of the report's line charts."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ...core.episode.records import Floats
from ..cells import CellScores
from ..scores import Score

LEFT, RIGHT, TOP, BOTTOM = 52, 380, 12, 182  # The plot area, in an SVG view box of 400 by 225.
MOST_LINES = 6  # More lines would need colours that are hard to tell apart.
CURVE_POINTS = 60
LABEL_WIDTH = 40


@dataclass(frozen=True)
class Point:
    """Holds one point of a line chart. A point with a `label` gets a marker, and a bar for the `interval` of y."""

    x: float
    y: float
    interval: Sequence[float] = ()
    label: str = ""
    stopped_early: bool = False  # If true, the marker is hollow.


class Chart:
    """Holds a line chart's named lines and axis ticks, and converts data values to SVG coordinates."""

    def __init__(self, title: str, x_label: str, lines: dict[str, list[Point]], percent: bool) -> None:
        self.title, self.x_label, self.left_out = title, x_label, max(0, len(lines) - MOST_LINES)
        self.lines = {name: sorted(line, key=lambda point: point.x) for name, line in list(lines.items())[:MOST_LINES]}
        points = [point for line in self.lines.values() for point in line]
        xs, ys = sorted({point.x for point in points}), [point.y for point in points]
        self._xs, self._ys = (xs[0], xs[-1]), (0, 100) if percent else (min(ys), max(ys))
        unit = "%" if percent else ""
        self.y_ticks = {y: f"{y:.3g}{unit}" for y in np.linspace(self._ys[0], self._ys[1], 5).tolist()}
        self.x_ticks = [xs[0]]
        for x in xs:
            if self.svg_x(x) - self.svg_x(self.x_ticks[-1]) >= LABEL_WIDTH * (1 if percent else 2):
                self.x_ticks.append(x)

    def svg_x(self, x: float) -> float:
        """Convert an x value to its horizontal position in the SVG view box."""
        return _scaled(x, self._xs, LEFT + 8, RIGHT - 8)

    def svg_y(self, y: float) -> float:
        """Convert a y value to its vertical position in the SVG view box."""
        return _scaled(y, self._ys, BOTTOM, TOP)


def training_chart(cells: Sequence[CellScores]) -> Chart | None:
    """Chart success against training step, with one line for each training run and condition.

    Only the first inference type and latency are shown. Returns None if there are fewer than two training steps.
    """
    lines: dict[str, list[Point]] = {}
    for cell in cells:
        if cell.training_step is not None and cell.cell[2:] == cells[0].cell[2:]:
            name = ", ".join(filter(None, (cell.training_run, cell.condition)))
            lines.setdefault(name, []).append(_success(cell.training_step, cell))
    if len({point.x for line in lines.values() for point in line}) < 2:
        return None
    return Chart("Success against training step", "training step", lines, percent=True)


def latency_chart(sweeps: dict[str, list[CellScores]]) -> Chart:
    """Chart success against latency, with one line for each agent, condition and inference type."""
    lines = {name: [_success(cell.cell.latency_ms, cell) for cell in cells] for name, cells in sweeps.items()}
    return Chart("Success against latency", "latency of each inference, ms", lines, percent=True)


def reward_chart(scores: Sequence[Score]) -> Chart:
    """Chart the mean reward at each step, with one line for successes and one for failures.

    An episode that has already ended keeps contributing its last reward.
    """
    lines = {}
    for name, success in (("successes", True), ("failures", False)):
        if rewards := [score.rewards for score in scores if score.success == success]:
            steps = np.arange(max(map(len, rewards)))
            means = np.mean([_finite(each.take(steps, mode="clip")) for each in rewards], axis=0)
            lines[name] = [Point(step + 1, float(means[step])) for step in _downsample(means, CURVE_POINTS)]
    return Chart("Mean reward", "step", lines, percent=False)


def sparkline(rewards: Floats) -> str:
    """Encode an episode's reward curve as about 32 base-36 digits, where 0 is its lowest reward and z its highest."""
    values = _finite(rewards)
    heights = (values[_downsample(values, 32)] - values.min()) / (np.ptp(values) or 1)
    return "".join("0123456789abcdefghijklmnopqrstuvwxyz"[round(35 * height)] for height in heights.tolist())


def _success(x: float, cell: CellScores) -> Point:
    total = cell.total
    label = f"{cell.title}: {total['pc_success']:.1f}%{', stopped early' if cell.stopped_early else ''}"
    return Point(x, total["pc_success"], total["pc_success_ci95"], label, cell.stopped_early)


def _downsample(values: np.ndarray, segments: int) -> list[int]:
    """Downsample a curve, and return the indices to plot.

    The indices are both ends, the maximum, the minimum, and the value furthest from the median in each segment.
    """
    count = len(values)
    if count <= segments:
        return list(range(count))
    starts = np.arange(segments) * count // segments
    windows = starts[:, None] + np.arange(math.ceil(count / segments))
    chosen = starts + np.abs(values - np.median(values))[windows].argmax(axis=1)
    return sorted({0, count - 1, int(values.argmin()), int(values.argmax()), *chosen.tolist()})


def _finite(rewards: Floats) -> np.ndarray:
    return np.where(np.isfinite(rewards), rewards, 0).astype(np.float64)


def _scaled(value: float, span: Iterable[float], start: float, end: float) -> float:
    low, high = span
    return round(start + (end - start) * ((value - low) / (high - low) if high > low else 0.5), 1)
