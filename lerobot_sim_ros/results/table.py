"""Formats the table of scores that is printed in the terminal at the end of a run."""

from collections.abc import Sequence

from .axes import AXES
from .cells import CellScores, has_timing
from .contrasts import Contrast, Contrasts
from .scores import Score, aggregate, grouped

HEADINGS = ("successes", "rate", "95% interval", "mean reward")
DIFFERENCE = ("difference", "from", "95% interval")
MOTION = ("held", "chunk jump", "step change")

type Row = tuple[str, ...]  # A name, the figures and a remark.


def task_table(cells: Sequence[CellScores], qualifier: str) -> str:
    """Format a table with each task's success rate and the totals, from the first set of scores in `cells`.

    A run with a latency, or with an inference type other than sync, gets a second table with a row for each latency.
    """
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
    names = [f"at {cell.cell.latency_ms:g} ms" for cell in cells]
    return f"{_aligned(rows)}\n\n{_cell_rows(cells, names, with_latency=True)}"


def cell_table(cells: Sequence[CellScores]) -> str:
    """Format a table with a row for each combination of agent, condition, inference type and latency.

    A row also gives its paired difference from a baseline, and names that baseline.
    """
    return _cell_rows(cells, [cell.title for cell in cells], with_latency=False)


def _cell_rows(cells: Sequence[CellScores], names: Sequence[str], with_latency: bool) -> str:
    contrasts, timed = Contrasts(cells), has_timing(cells)
    regressions = contrasts.regressions()
    rows: list[Row] = [("", *HEADINGS, *(DIFFERENCE if contrasts.all else ()), *(MOTION if timed else ()), "")]
    for cell, name in zip(cells, names, strict=True):
        figures: Row = ("", "", "") if contrasts.all else ()
        remarks = [_effective_latency(cell)] if with_latency else []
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
    """Choose the significance test to show in the table row of these scores, or None if they have no baseline.

    The scores may differ from the baseline in latency, inference type, condition and agent. The test is for the first
    of these that differs, because the two rows that it compares are then closest in the table.
    """
    return next(filter(None, (contrasts.from_baseline(cell, axis) for axis in reversed(AXES))), None)


def _effective_latency(cell: CellScores) -> str:
    """Describe the latency of these scores after rounding up to whole steps, as in "held for 100 ms"."""
    return f"{'lands after' if cell.cell.inference else 'held for'} {cell.effective_ms:g} ms"


def _motion(cell: CellScores) -> Row:
    held_share, *distances = cell.motion.values()
    return f"{held_share:.1%}", *("" if distance is None else f"{distance:.3g}" for distance in distances)


def _row(name: str, scores: Sequence[Score], remark: str = "", extra: Row = ()) -> Row:
    total = aggregate(scores)
    low, high = total["pc_success_ci95"]
    figures = f"{total['pc_success']:.1f}%", f"{low:.1f} to {high:.1f}", f"{total['avg_sum_reward']:.2f}"
    return name, f"{total['n_success']}/{total['n_episodes']}", *figures, *extra, remark


def _aligned(rows: Sequence[Row]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:]), remark]).rstrip()
        for name, *figures, remark in rows
    )
