"""The table that ends a run in the terminal."""

from collections.abc import Sequence

from .cells import CellScores, has_timing
from .scores import Score, aggregate, grouped

HEADINGS = ("successes", "rate", "95% interval", "mean reward")
MOTION = ("held", "chunk jump", "step change")

type Row = tuple[str, ...]  # a name, figures, and a remark


def task_table(cells: Sequence[CellScores], qualifier: str) -> str:
    """A row for each task of the first cell, its totals, and a row for each latency."""
    rows: list[Row] = [(qualifier.strip(), *HEADINGS, "")]
    for suite, members in grouped(cells[0].scores, lambda key: key.suite).items():
        tasks = grouped(members, lambda key: key.task_id)
        rows += [_row(f"{suite}/{task_id}", scores, scores[0].task) for task_id, scores in tasks.items()]
        if len(tasks) > 1:
            rows.append(_row(suite, members))
    rows.append(_row(f"overall{qualifier}", cells[0].scores))
    if not has_timing(cells):
        return _aligned(rows)
    by_latency = [_row(f"at {x.cell.latency_ms:g} ms", x.scores, _steps_of(x), _motion(x)) for x in cells]
    return f"{_aligned(rows)}\n\n{_aligned([('', *HEADINGS, *MOTION, ''), *by_latency])}"


def cell_table(cells: Sequence[CellScores]) -> str:
    """A row for each cell, with its paired difference from the first."""
    timed = has_timing(cells)
    rows: list[Row] = [("", *HEADINGS, "from the first", "95% interval", *MOTION * timed, "")]
    for cell in cells:
        paired = cell.difference
        difference = (
            (f"{paired.difference:+.1f}", "{:+.1f} to {:+.1f}".format(*paired.interval)) if paired else ("", "")
        )
        remark = "stopped early, so biased" if cell.stopped_early else ""
        rows.append(_row(cell.title, cell.scores, remark, (*difference, *_motion(cell) * timed)))
    return _aligned(rows)


def _steps_of(cell: CellScores) -> str:
    return f"{'lands after' if cell.cell.inference else 'held for'} {cell.effective_ms:g} ms"


def _motion(cell: CellScores) -> Row:
    held_share, *distances = cell.motion.values()
    return f"{held_share:.1%}", *("" if distance is None else f"{distance:.3g}" for distance in distances)


def _row(name: str, scores: Sequence[Score], remark: str = "", further: Row = ()) -> Row:
    total = aggregate(scores)
    low, high = total["pc_success_ci95"]
    figures = f"{total['pc_success']:.1f}%", f"{low:.1f} to {high:.1f}", f"{total['avg_sum_reward']:.2f}"
    return name, f"{total['n_success']}/{total['n_episodes']}", *figures, *further, " ".join(remark.split())[:60]


def _aligned(rows: Sequence[Row]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:]), remark]).rstrip()
        for name, *figures, remark in rows
    )
