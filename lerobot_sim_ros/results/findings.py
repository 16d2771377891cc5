"""What a run has found, in sentences. Each sentence names the cells that it is about."""

from collections.abc import Sequence

from .axes import AGENT, CONDITION, INFERENCE, LATENCY, Axis, Scope, leaders, listed
from .cells import CellScores
from .contrasts import Contrast, Contrasts
from .scores import grouped
from .stopping import Drop

MOST_EXAMPLES = 3  # the cells or drops that one finding spells out


def best_of(cells: Sequence[CellScores], drops: Sequence[Drop]) -> CellScores:
    """Return the best agent's cell under the first condition, inference and latency. `leaders` breaks a tie."""
    return leaders(cells, {drop.agent for drop in drops})[0]


def findings(cells: Sequence[CellScores], drops: Sequence[Drop]) -> list[str]:
    """List the findings of a whole run, in which every cell has episodes. All-clears come after what was found."""
    scope, contrasts, best = Scope(cells), Contrasts(cells), best_of(cells, drops)
    ranking = _ranking(cells, drops, contrasts, scope) if AGENT in scope.varied else []
    found, all_clears = [], []
    for axis in (CONDITION, INFERENCE, LATENCY):
        tested, baseline = contrasts.along(axis), axis.phrase(axis.label(contrasts.baselines[axis]))
        falls = [contrast for contrast in tested if contrast.significant and contrast.points < 0]
        rises = [contrast for contrast in tested if contrast.significant and contrast.points > 0]
        if falls:
            found.append(_changes(f"Significantly worse than {baseline}", falls, scope))
        if rises:
            found.append(_changes(f"Significantly better than {baseline}", rises, scope))
        if tested and not falls:
            others = axis.phrase(listed(axis.labels([contrast.cell for contrast in tested]), conjunction="or"))
            claim = f"Success {others} is not shown to be lower than {baseline}"
            all_clears.append(_all_clear(claim, axis, tested, scope))
    if regressions := list(contrasts.regressions().values()):
        found.append(_changes("Significantly worse than an earlier checkpoint", regressions, scope))
    elif tested := contrasts.of_later_checkpoints():
        claim = "No checkpoint is shown to be worse than an earlier one of its training run"
        all_clears.append(_all_clear(claim, AGENT, tested, scope))
    return [*ranking, *_dropped(drops, scope.of(best, without=[AGENT])), *found, *_weakest(best, scope), *all_clears]


def _ranking(cells: Sequence[CellScores], drops: Sequence[Drop], contrasts: Contrasts, scope: Scope) -> list[str]:
    """Rank the agents under the first condition, inference and latency, and say where that ranking does not hold."""
    dropped = {drop.agent for drop in drops}
    level = leaders(cells, dropped)
    best, tied = level[0], {cell.agent for cell in level}
    where = scope.of(best, without=[AGENT])
    if not best.total["n_success"]:
        top = max(cells, key=lambda cell: cell.total["pc_success"])
        if not top.total["n_success"]:
            return [f"No episode succeeded{scope.across(without=AGENT)}, for any agent."]
        return [f"No agent succeeded{where}. The highest score elsewhere is {_counts(top)}{scope.of(top)}."]
    names = AGENT.labels(cells)
    luck = "The best of several scores tends to be lucky."
    if len(tied) == len(names):
        lines = [f"All {len(names)} agents are tied{where}, each with {_counts(best)}."]
    elif len(tied) > 1:
        winners = listed([name for name in names if name in tied])
        lines = [f"Tied for best{where}: {winners}, each with {_counts(best)}. {luck}"]
    else:
        lines = [f"Best{where}: {best.agent}, with {_counts(best)}. {luck}"]
    against_best = [contrast for cell in cells if (contrast := contrasts.between(cell.cell, AGENT.moved(cell, best)))]
    rivals = [x for x in against_best if x.baseline is best and x.cell.agent not in tied | dropped]
    if close := sorted((rival for rival in rivals if not rival.significant), key=lambda rival: -rival.points):
        lines.append(f"Not shown to be worse than {best.agent}{where}: {listed([x.cell.agent for x in close])}.")
    elif rivals:
        others = "Every other agent was dropped or" if drops else "Every other agent"
        lines.append(f"{others} is significantly worse than {best.agent}{where}.")
    if better := [contrast for contrast in against_best if contrast.significant and contrast.points > 0]:
        lines.append(_changes(f"Significantly better than {best.agent} elsewhere", better, scope))
    return lines


def _dropped(drops: Sequence[Drop], where: str) -> list[str]:
    lines = [
        f"Dropped {drop.agent} after {drop.after} episode(s) of each task{where}: {drop.worse_than} solved {drop.lost} "
        f"that it failed, and failed {drop.won} that it solved."
        for drop in drops[:MOST_EXAMPLES]
    ]
    if rest := [drop.agent for drop in drops[MOST_EXAMPLES:]]:
        lines.append(f"Also dropped for their scores{where}: {listed(rest)}.")
    return lines


def _changes(heading: str, changes: Sequence[Contrast], scope: Scope) -> str:
    """Spell out the largest changes and count the rest. Each place on the axis gets an example before any gets two."""
    axis = changes[0].axis
    by_size = sorted(changes, key=lambda change: -abs(change.points))
    largest: dict[str, Contrast] = {}
    for change in by_size:
        largest.setdefault(axis.label(change.cell), change)
    ordered = [*largest.values(), *(change for change in by_size if largest[axis.label(change.cell)] is not change)]
    sentence = f"{heading}: {'; '.join(_example(change, scope) for change in ordered[:MOST_EXAMPLES])}."
    if rest := [change.cell for change in ordered[MOST_EXAMPLES:]]:
        sentence += f" The same holds in {len(rest)} more cell(s), {axis.phrase(listed(axis.labels(rest)))}."
    return sentence


def _all_clear(claim: str, axis: Axis, tested: Sequence[Contrast], scope: Scope) -> str:
    """Limit the claim to what was tested, and show the largest fall that the test could not confirm."""
    where = scope.across(without=axis)
    sentence = f"{claim},{where}." if where else f"{claim}."
    largest = min(tested, key=lambda contrast: (contrast.points, contrast.p_value))
    if largest.points < 0:
        sentence += (
            f" The largest fall is to {_example(largest, scope)}, and may be chance: "
            f"its corrected p-value is {largest.corrected_p:.2g}."
        )
    return sentence


def _example(change: Contrast, scope: Scope) -> str:
    """Give both rates on the episodes that the two cells share, which after an early stop are not all of them."""
    paired = change.cell.against(change.baseline)
    assert paired is not None
    now, before = (f"{100 * count / paired.pairs:.0f}%" for count in (paired.successes_b, paired.successes_a))
    if change.axis is AGENT:
        before += f" for {change.baseline.agent}"
    if len(change.cell.scores) != len(change.baseline.scores):
        before += f", on the {paired.pairs} episodes that both ran"
    return f"{now}{scope.of(change.cell)} (from {before})"


def _weakest(cell: CellScores, scope: Scope) -> list[str]:
    """Name the task with the fewest successes in this cell, where every task has equally many episodes."""
    tasks = grouped(cell.scores, lambda key: f"{key.suite}/{key.task_id}")
    if len(tasks) < 2:
        return []
    solved = {name: sum(score.success for score in scores) for name, scores in tasks.items()}
    fewest, where = min(solved.values()), scope.of(cell)
    weakest = [name for name, count in solved.items() if count == fewest]
    counts = f"{fewest} of {len(tasks[weakest[0]])}"
    if len(weakest) == len(tasks):
        return [f"All {len(tasks)} tasks are tied{where}, each with {counts}."]
    following = f"The next lowest has {min(count for count in solved.values() if count > fewest)}."
    if len(weakest) > 1:
        return [f"Tied for weakest task{where}: {listed(weakest)}, each with {counts}. {following}"]
    return [f"Weakest task{where}: {weakest[0]}, with {counts}. {following}"]


def _counts(cell: CellScores) -> str:
    return f"{cell.total['n_success']} of {cell.total['n_episodes']}"
