"""`merge` and `compare`."""

from pathlib import Path

from ..core.errors import RunError, UsageError
from ..results.compare import Comparison
from ..results.loading import load_results
from .flags import CommandLine
from .requests import CompareRequest, MergeRequest

LISTED_FLIPS = 200


def merge(line: CommandLine[MergeRequest]) -> int:
    """Returns the exit code."""
    from ..jobs import merge as job  # it loads FFmpeg, which `compare` does not need

    if not line.operands or not line.request.output_dir:
        raise UsageError("usage: lerobot-sim-ros merge SHARD… --output_dir=OUT")
    job.merge([Path(operand) for operand in line.operands], Path(line.request.output_dir), line.request.fail_below)
    return 0


def compare(line: CommandLine[CompareRequest]) -> int:
    """Print the paired comparison, and raise if B is significantly worse. Returns the exit code."""
    if len(line.operands) != 2:
        raise UsageError("usage: lerobot-sim-ros compare A B")
    a, b = map(load_results, line.operands)
    result, alpha = Comparison.of(a, b), line.request.alpha
    for name, operand, count in zip("AB", line.operands, (result.successes_a, result.successes_b), strict=True):
        print(f"{name}: {count}/{result.pairs} = {100 * count / result.pairs:.1f}%  {operand}")
    for title, keys in (("Succeeded in A only", result.lost), ("Succeeded in B only", result.gained)):
        more = [f"and {len(keys) - LISTED_FLIPS} more"] if len(keys) > LISTED_FLIPS else []
        print("\n  ".join([f"{title}: {len(keys)}", *map(str, keys[:LISTED_FLIPS]), *more]))
    low, high = result.interval
    print(f"B - A: {result.difference:+.1f} points, 95% interval {low:+.1f} to {high:+.1f}")
    print(f"Exact McNemar test: p = {result.p_value:.3g}")
    if a.by_latency or b.by_latency:
        print(f"Of several latencies, only the first was compared: {a.latency_ms:g} ms.")
    if not (a.metrics and b.metrics):
        print("lerobot-eval stores no settings, so only episodes, seeds and instructions were checked to match.")
    if result.p_value >= alpha:
        print("No significant difference.")
    elif result.difference < 0:
        raise RunError(f"B is significantly worse than A (p < {alpha:g}).")
    else:
        print("B is significantly better.")
    return 0
