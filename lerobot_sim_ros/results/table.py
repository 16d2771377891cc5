"""The table that ends a run in the terminal."""

from collections.abc import Sequence

from .axes import AXES
from .cells import CellScores, has_timing
from .contrasts import Contrast, Contrasts
from .scores import Score, aggregate, grouped

HEADINGS = ("successes", "rate", "95% interval", "mean reward")
DIFFERENCE = ("difference", "from", "95% interval")
MOTION = ("held", "chunk jump", "step change")

type Row = tuple[str, ...]  # a name, figures, and a remark


def task_table(cells: Sequence[CellScores], qualifier: str) -> str:
    """A row for each task of the first cell, its totals, and a row for each latency."""
    rows: list[Row] = [(qualifier.strip(), *HEADINGS, "")]
    for suite, members in grouped(cells[0].scores, lambda key: key.suite).items():
        tasks = grouped(members, lambda key: key.task_id)
        for task_id, scores in tasks.items():
            rows.append(_row(f"{suite}/{task_id}", scores, " ".join(scores[0].task.split())[:60]))
        if len(tasks) > 1:
            rows.append(_row(suite, members))
    rows.append(_row(f"overall{qualifier}", cells[0].scores))
    if not has_timing(cells):
        return _aligned(rows)
    return f"{_aligned(rows)}\n\n{_cell_rows(cells, [f'at {x.cell.latency_ms:g} ms' for x in cells], with_steps=True)}"


def cell_table(cells: Sequence[CellScores]) -> str:
    """A row for each cell, with its paired difference from a baseline that the row names."""
    return _cell_rows(cells, [cell.title for cell in cells], with_steps=False)


def _cell_rows(cells: Sequence[CellScores], names: Sequence[str], with_steps: bool) -> str:
    contrasts, timed = Contrasts(cells), has_timing(cells)
    regressions = contrasts.regressions()
    rows: list[Row] = [("", *HEADINGS, *(DIFFERENCE if contrasts.all else ()), *(MOTION if timed else ()), "")]
    for cell, name in zip(cells, names, strict=True):
        figures: Row = ("", "", "") if contrasts.all else ()
        remarks = [_steps_of(cell)] if with_steps else []
        if contrast := _nearest_contrast(cell, contrasts):
            interval = contrast.interval()
            baseline = contrast.axis.label(contrast.baseline)
            figures = f"{contrast.points:+.1f}", baseline, "{:+.1f} to {:+.1f}".format(*interval)
            remarks.append(contrast.verdict(interval))
        if fall := regressions.get(cell.cell):
            remarks.append(f"significantly below the earlier {fall.baseline.agent}")
        if cell.stopped_early:
            remarks.append("stopped early, so biased")
        remark = "; ".join(filter(None, remarks))
        rows.append(_row(name, cell.scores, remark, (*figures, *(_motion(cell) if timed else ()))))
    return _aligned(rows)


def _nearest_contrast(cell: CellScores, contrasts: Contrasts) -> Contrast | None:
    """Compare along the last axis on which the cell is not the baseline, since those rows stand next to each other."""
    return next(filter(None, (contrasts.from_baseline(cell, axis) for axis in reversed(AXES))), None)


def _steps_of(cell: CellScores) -> str:
    return f"{'lands after' if cell.cell.inference else 'held for'} {cell.effective_ms:g} ms"


def _motion(cell: CellScores) -> Row:
    held_share, *distances = cell.motion.values()
    return f"{held_share:.1%}", *("" if distance is None else f"{distance:.3g}" for distance in distances)


def _row(name: str, scores: Sequence[Score], remark: str = "", further: Row = ()) -> Row:
    total = aggregate(scores)
    low, high = total["pc_success_ci95"]
    figures = f"{total['pc_success']:.1f}%", f"{low:.1f} to {high:.1f}", f"{total['avg_sum_reward']:.2f}"
    return name, f"{total['n_success']}/{total['n_episodes']}", *figures, *further, remark


def _aligned(rows: Sequence[Row]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:]), remark]).rstrip()
        for name, *figures, remark in rows
    )
