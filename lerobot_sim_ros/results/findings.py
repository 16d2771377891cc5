"""Summarises an evaluation in sentences, such as which agent is best and which conditions lower success."""

from collections.abc import Sequence

from .axes import AGENT, AXES, Axis, Scope, leaders, listed
from .cells import CellScores
from .contrasts import Contrast, Contrasts
from .scores import grouped
from .statistics.stopping import Drop

MOST_EXAMPLES = 3  # The most cells or dropped agents that one finding describes in full.


def findings(cells: Sequence[CellScores], drops: Sequence[Drop]) -> list[str]:
    """Return the sentences that summarise a complete run, such as the best agent and the significant differences.

    Every entry of `cells` must have episodes. Sentences which say that nothing got worse come last.
    """
    scope, contrasts, best = Scope(cells), Contrasts(cells), leaders(cells)[0]
    ranking = _ranking(cells, drops, contrasts, scope) if len(AGENT.labels(cells)) > 1 else []
    found, inconclusive, all_clears = [], [], []
    for axis in AXES:
        tested = [contrast for cell in cells if (contrast := contrasts.from_baseline(cell, axis))]
        label = axis.label(contrasts.baselines[axis])
        baseline = label if axis is AGENT else axis.phrase(label)
        falls = [contrast for contrast in tested if contrast.points < 0]
        if significant_falls := [fall for fall in falls if fall.significant]:
            found.append(_changes(f"Significantly worse than {baseline}", significant_falls, scope))
        elif tested and axis is not AGENT:  # The ranking already names the agents that are not significantly worse.
            if falls:
                inconclusive.append(_inconclusive(f"Worse than {baseline}", falls, scope))
            else:
                all_clears.append(_all_clear(axis, tested, baseline, scope))
        if rises := [contrast for contrast in tested if contrast.significant and contrast.points > 0]:
            found.append(_changes(f"Significantly better than {baseline}", rises, scope))
    if regressions := list(contrasts.regressions().values()):
        found.append(_changes("Significantly worse than an earlier checkpoint", regressions, scope))
    elif falls := [contrast for contrast in contrasts.of_later_checkpoints() if contrast.points < 0]:
        inconclusive.append(_inconclusive("Worse than an earlier checkpoint", falls, scope))
    dropped = _dropped(drops, scope.of(best, without=AGENT))
    return [*ranking, *dropped, *found, *inconclusive, *_weakest(best, scope), *all_clears]


def _ranking(cells: Sequence[CellScores], drops: Sequence[Drop], contrasts: Contrasts, scope: Scope) -> list[str]:
    """Return sentences that name the best agent, and the agents that are not significantly worse.

    Agents are ranked under the first condition, inference type and latency.
    """
    leading, names = leaders(cells), AGENT.labels(cells)
    best, tied = leading[0], {cell.agent for cell in leading}
    where = scope.of(best, without=AGENT)
    if not best.total["n_success"]:
        top = max(cells, key=lambda cell: cell.total["pc_success"])
        if not top.total["n_success"]:
            return [f"No agent succeeded{scope.across(without=AGENT)}."]
        return [f"The highest score is {_counts(top)}{scope.of(top)}. Every agent scores 0%{where}."]
    if len(tied) == len(names):
        return [f"The {len(names)} agents are tied{where}, each with {_counts(best)}."]
    if len(tied) > 1:
        claim = f"Tied for best{where}: {listed([name for name in names if name in tied])}, each with {_counts(best)}."
    else:
        claim = f"Best{where}: {best.agent}, with {_counts(best)}."
    lines = [f"{claim} The best of several scores tends to be lucky."]
    named = tied | {drop.agent for drop in drops}
    rivals = [test for cell in cells if cell.agent not in named and (test := contrasts.between(cell.cell, best.cell))]
    if close := sorted((rival for rival in rivals if not rival.significant), key=lambda rival: -rival.points):
        lines.append(f"Not shown to be worse than {best.agent}{where}: {listed([x.cell.agent for x in close])}.")
    return lines


def _dropped(drops: Sequence[Drop], where: str) -> list[str]:
    """Return sentences that say which agents `--eval.stop_early` dropped, and why."""
    lines = [
        f"Dropped {drop.agent} after {drop.after} episode(s) of each task{where}: {drop.worse_than} solved {drop.lost} "
        f"that it failed, and failed {drop.won} that it solved."
        for drop in drops[:MOST_EXAMPLES]
    ]
    if rest := [drop.agent for drop in drops[MOST_EXAMPLES:]]:
        lines.append(f"Also dropped for their scores{where}: {listed(rest)}.")
    return lines


def _changes(heading: str, changes: Sequence[Contrast], scope: Scope) -> str:
    """Return a sentence that describes the largest changes in success rate, and says how many others there are.

    If the changes are due to conditions, each condition gets one example before any gets two. The same goes for agents,
    inference types and latencies.
    """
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


def _inconclusive(heading: str, falls: Sequence[Contrast], scope: Scope) -> str:
    """Return a sentence about the largest of some declines in success rate, none of which is significant."""
    largest = min(falls, key=lambda fall: (fall.points, fall.p_value))
    sentence = f"{heading}, but perhaps by chance: {_example(largest, scope)}, {largest.p_text}."
    return f"{sentence} None of the {len(falls)} falls is larger, or significant." if len(falls) > 1 else sentence


def _all_clear(axis: Axis, tested: Sequence[Contrast], baseline: str, scope: Scope) -> str:
    """Return a sentence which says that no tested value of one setting scored lower than the baseline value.

    An example is "Success at 100 ms or 200 ms was no lower than at 0 ms."
    """
    places = axis.phrase(listed(axis.labels([contrast.cell for contrast in tested]), conjunction="or"))
    claim, where = f"Success {places} was no lower than {baseline}", scope.across(without=axis)
    return f"{claim},{where}." if where else f"{claim}."


def _example(change: Contrast, scope: Scope) -> str:
    """Describe one change in success rate, as in "40% at 100 ms (from 90%)".

    Both rates count only the episodes that were run on both sides of the comparison. After an early stop, one side has
    further episodes.
    """
    paired = change.cell.against(change.baseline)
    assert paired is not None
    now, before = (f"{100 * count / paired.pairs:.0f}%" for count in (paired.successes_b, paired.successes_a))
    if change.axis is AGENT:
        before += f" for {change.baseline.agent}"
    if len(change.cell.scores) != len(change.baseline.scores):
        before += f", on the {paired.pairs} episodes that both ran"
    return f"{now}{scope.of(change.cell)} (from {before})"


def _weakest(cell: CellScores, scope: Scope) -> list[str]:
    """Return a sentence that names the task with the fewest successes, or no sentence if there is only one task.

    All tasks must have the same number of episodes.
    """
    tasks = grouped(cell.scores, lambda key: f"{key.suite}/{key.task_id}")
    if len(tasks) < 2:
        return []
    solved = {name: sum(score.success for score in scores) for name, scores in tasks.items()}
    fewest, where = min(solved.values()), scope.of(cell)
    weakest = [name for name, count in solved.items() if count == fewest]
    counts = f"{fewest} of {len(tasks[weakest[0]])}"
    if len(weakest) == len(tasks):
        return [f"The {len(tasks)} tasks are tied{where}, each with {counts}."]
    following = f"The next lowest has {min(count for count in solved.values() if count > fewest)}."
    if len(weakest) > 1:
        return [f"Tied for weakest task{where}: {listed(weakest)}, each with {counts}. {following}"]
    return [f"Weakest task{where}: {weakest[0]}, with {counts}. {following}"]


def _counts(cell: CellScores) -> str:
    return f"{cell.total['n_success']} of {cell.total['n_episodes']}"
