"""What a run of several agents or conditions has found, in sentences."""

import math
from collections.abc import Sequence

from .cells import CellScores
from .compare import significant
from .sequential import ALPHA
from .stopping import Drop


def best_of(cells: Sequence[CellScores], drops: Sequence[Drop]) -> CellScores:
    """By the first condition, inference and latency, then by all of the agent's cells. Of equals, the last."""
    dropped = {drop.agent for drop in drops}

    def merit(first: CellScores) -> tuple[int, int]:
        return first.total["n_success"], sum(x.total["n_success"] for x in cells if x.agent == first.agent)

    return max((cell for cell in reversed(_first_of_each_agent(cells)) if cell.agent not in dropped), key=merit)


def findings(cells: Sequence[CellScores], drops: Sequence[Drop]) -> list[str]:
    """Of a whole run, in which every cell has episodes."""
    best, lines = best_of(cells, drops), []
    rivals = [cell for cell in _first_of_each_agent(cells) if cell is not best]
    under = f" under {best.condition}" if any(cell.cell.condition for cell in cells) else ""
    if rivals and not best.total["n_success"]:
        return [f"No agent succeeded{under}."]
    if rivals:
        level = [cell.agent for cell in rivals if cell.total["pc_success"] == best.total["pc_success"]]
        counts = f"{best.total['n_success']} of {best.total['n_episodes']}"
        counts += f", level with {', '.join(level)}" if level else ""
        lines.append(f"Best{under}: {best.agent}, with {counts}. The best of several scores tends to be lucky.")
        # The best was chosen by these very scores, so the level is shared by all pairs, and not only by its own.
        alpha = ALPHA * len(rivals) / math.comb(len(rivals) + 1, 2)
        beaten = {drop.agent for drop in drops} | {cell.agent for cell in _worse(rivals, best, alpha)}
        close = [cell.agent for cell in rivals if cell.agent not in beaten]
        lines.append(f"Not shown to be worse: {', '.join(close)}." if close else "Every other is significantly worse.")
    lines += [
        f"Dropped {drop.agent} after {drop.after} episode(s) of each task: {drop.worse_than} solved {drop.lost} "
        f"that it failed, and failed {drop.won} that it solved."
        for drop in drops
    ]
    own = [cell for cell in cells if cell.cell._replace(condition=best.cell.condition) == best.cell]
    base = next((cell for cell in own if not cell.cell.condition), best)
    if changed := [cell for cell in own if cell is not base]:
        worse = sorted(_worse(changed, base, ALPHA), key=lambda cell: cell.total["n_success"])
        names = ", ".join(f"{cell.condition} ({cell.total['pc_success']:.0f}%)" for cell in worse)
        before = f"{base.condition} ({base.total['pc_success']:.0f}%)"
        lines.append(
            f"Significantly worse for {best.agent} than {before}: {names}."
            if worse
            else f"No condition is shown to be worse for {best.agent} than {before}."
        )
    return lines


def _first_of_each_agent(cells: Sequence[CellScores]) -> list[CellScores]:
    return [cell for cell in cells if cell.cell[1:] == cells[0].cell[1:]]


def _worse(cells: Sequence[CellScores], than: CellScores, alpha: float) -> list[CellScores]:
    comparisons = [(cell, comparison) for cell in cells if (comparison := cell.against(than))]
    verdicts = significant([comparison for _, comparison in comparisons], alpha)
    return [cell for (cell, x), is_sure in zip(comparisons, verdicts, strict=True) if is_sure and x.difference < 0]
