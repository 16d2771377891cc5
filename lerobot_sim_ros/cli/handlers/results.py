"""Handles the `merge` and `compare` commands, which work on finished evaluations."""

from collections.abc import Sequence
from pathlib import Path

from ...core.errors import RunError, UsageError
from ...core.inference import RTC, SYNC
from ...core.run.provenance import Provenance
from ...results.loading import load_results
from ...results.records import Results
from ...results.statistics.compare import Comparison, latencies, matching_cells, remarks, significant
from ..flags.parsing import CommandLine
from ..flags.requests import CompareRequest, MergeRequest

LISTED_FLIPS = 200  # The most episodes to list that succeeded in only one of the two runs.


def merge(line: CommandLine[MergeRequest]) -> int:
    """Join the result folders of a sharded evaluation into one folder, and return the exit code."""
    from ...jobs.evaluation import merge as job  # This loads FFmpeg, which `compare` does not need.

    if not line.operands or not line.request.output_dir:
        raise UsageError("usage: lerobot-sim-ros merge SHARD… --output_dir=OUT")
    request = line.request
    job.merge(list(map(Path, line.operands)), Path(request.output_dir), request.fail_below, request.allowed)
    return 0


def compare(line: CommandLine[CompareRequest]) -> int:
    """Print an episode-by-episode comparison of evaluations A and B. Return 0, or raise if B is significantly worse."""
    if len(line.operands) != 2:
        raise UsageError("usage: lerobot-sim-ros compare A B")
    a, b = map(load_results, line.operands)
    (pairs, unpaired), alpha = matching_cells(a, b), line.request.alpha
    results = [Comparison.of(*pair) for pair in pairs]
    verdicts = significant(results, alpha)
    if len(pairs) == 1 and not unpaired:
        _print_one(results[0], line.operands)
    else:
        _print_several(pairs, results, verdicts, line.operands)
    if unpaired:
        print("\n  ".join(["Not compared, since the other run lacks them:", *(str(x.folder) for x in unpaired)]))
    if any(result.stopped_early for result in results):
        print("An agent that was stopped early has a biased score. The test and the interval account for that.")
    for in_a, in_b in dict.fromkeys((_inference_label(x), _inference_label(y)) for x, y in pairs):
        if in_a != in_b:
            print(f"The inference differs: {in_a} in A, {in_b} in B.")
    for remark in remarks(a, b):
        print(remark)
    if left := sorted({*latencies(a), *latencies(b)} - {cell.latency_ms for pair in pairs for cell in pair}):
        print(f"Not compared, since only one run has them: the cells at {', '.join(f'{ms:g}' for ms in left)} ms.")
    if not (a.metrics and b.metrics):
        print("lerobot-eval stores no settings, so only episodes, seeds and instructions were checked to match.")
    if b.cells and (unscored := Provenance.from_json(b.metrics.get("provenance", {})).unscored):
        raise RunError("\n".join(f"In B, {agent} could not be scored: {why}" for agent, why in unscored.items()))
    changes = [result.difference for result, is_significant in zip(results, verdicts, strict=True) if is_significant]
    where = f" in {{}} of {len(pairs)} cells" if len(pairs) > 1 else ""
    if worse := sum(difference < 0 for difference in changes):
        raise RunError(f"B is significantly worse than A{where.format(worse)} (p < {alpha:g}).")
    if changes:
        print(f"B is significantly better{where.format(len(changes))}.")
    else:
        print(f"No significant difference{' in the cells that both have' if unpaired or left else ''}.")
    return 0


def _print_one(result: Comparison, operands: Sequence[str]) -> None:
    for name, operand, count in zip("AB", operands, (result.successes_a, result.successes_b), strict=True):
        print(f"{name}: {count}/{result.pairs} = {100 * count / result.pairs:.1f}%  {operand}")
    for title, keys in (("Succeeded in A only", result.lost), ("Succeeded in B only", result.gained)):
        more = [f"and {len(keys) - LISTED_FLIPS} more"] if len(keys) > LISTED_FLIPS else []
        print("\n  ".join([f"{title}: {len(keys)}", *map(str, keys[:LISTED_FLIPS]), *more]))
    print(f"B - A: {_difference(result)}")
    print(f"{'Sequential' if result.stopped_early else 'Exact McNemar'} test: p = {result.p_value:.3g}")


def _print_several(
    pairs: Sequence[tuple[Results, Results]],
    results: Sequence[Comparison],
    verdicts: Sequence[bool],
    operands: Sequence[str],
) -> None:
    print(f"A: {operands[0]}\nB: {operands[1]}")
    for (a, b), result, is_significant in zip(pairs, results, verdicts, strict=True):
        counts = (
            f"A ({_name(a)}) {result.successes_a}/{result.pairs}, B ({_name(b)}) {result.successes_b}/{result.pairs}"
        )
        at = f" at {a.latency_ms:g} ms" if any(x.latency_ms != a.latency_ms for x, _ in pairs) else ""
        verdict = ", significant" if is_significant else ""
        print(f"{a.condition}{at}: {counts}: {_difference(result)}, p = {result.p_value:.3g}{verdict}")
    if len(pairs) > 1:
        print("Significance is corrected for the number of comparisons, by Holm's method.")


def _name(cell: Results) -> str:
    return cell.agent if cell.inference == SYNC else f"{cell.agent}, {cell.inference}"


def _inference_label(cell: Results) -> str:
    """Describe the inference type of these results (sync, async or rtc), with the settings that apply to it."""
    settings = cell.metrics.get("settings", {})
    used = {"queue_threshold": settings.get("queue_threshold") if cell.inference != SYNC else None}
    if cell.inference == RTC:
        used |= settings["rtc"]
    return " ".join([cell.inference, *(f"{name}={value}" for name, value in used.items() if value is not None)])


def _difference(result: Comparison) -> str:
    low, high = result.interval
    return f"{result.difference:+.1f} points, 95% interval {low:+.1f} to {high:+.1f}"
