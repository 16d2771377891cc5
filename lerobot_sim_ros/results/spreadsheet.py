"""Builds `episodes.csv`, which has one row for each episode."""

import csv
import io
from collections.abc import Sequence

from .cells import CellScores
from .motion import mean_motion

BYTE_ORDER_MARK = "\ufeff"  # Without it, Excel does not recognise the file as UTF-8.
COLUMNS = (
    *("benchmark", "agent", "condition", "latency_ms", "inference", "training_step", "suite", "task_id", "task"),
    *("episode_index", "seed", "success", "outcome", "steps", "sum_reward", "max_reward", "stopped_early", "video"),
    *("held_share", "chunk_jump", "step_change"),
)


def episodes_csv(benchmark: str, cells: Sequence[CellScores]) -> str:
    """Return the text of `episodes.csv`, with one row per episode and an extra column per benchmark metric."""
    metrics = list(dict.fromkeys(name for cell in cells for score in cell.scores for name in score.metrics))
    text = io.StringIO()
    csv.writer(text).writerow([*COLUMNS, *(f"metrics.{name}" for name in metrics)])
    rows = csv.writer(text, quoting=csv.QUOTE_STRINGS)
    for cell in cells:
        for score in cell.scores:
            key = score.key
            place = benchmark, cell.agent, cell.condition, key.latency_ms, cell.inference, cell.training_step
            episode = key.suite, key.task_id, score.task, key.episode_index, key.seed
            result = int(score.success), str(score.outcome), score.steps, score.sum_reward, score.max_reward
            motion = mean_motion([score.motion]).values()
            rest = int(score.stopped_early), score.video, *motion, *map(score.metrics.get, metrics)
            rows.writerow(map(_escape_formula, (*place, *episode, *result, *rest)))
    return BYTE_ORDER_MARK + text.getvalue()


def _escape_formula(value: object) -> object:
    """Prefix text that starts like a formula with an apostrophe, because spreadsheets run it even in quotes."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value
