"""`merge` and `compare`."""

import shutil
from pathlib import Path

from ..errors import RunError, UsageError
from ..files import lock_folder
from ..scoring.compare import Comparison, Evaluation
from ..scoring.journal import refuse_overwriting
from ..scoring.shards import join_shards, read_shards
from .flags import Flags

LISTED_FLIPS = 200


def merge(flags: Flags) -> int:
    if not flags.operands or not flags["output_dir"]:
        raise UsageError("usage: lerobot-sim-ros merge SHARD… --output_dir=OUT")
    folder = Path(flags["output_dir"])
    shards = read_shards([Path(operand) for operand in flags.operands])
    refuse_overwriting(folder, resume=False)
    from ..bags.video import video_path
    from ..ros.evaluation import conclude, gate

    folder.mkdir(parents=True, exist_ok=True)
    lock_folder(folder)
    journal, videos = join_shards(shards, folder), {}
    for shard in shards:
        for key in shard.header.planned_keys():
            if (source := video_path(shard.path.with_name("videos"), key)).is_file():
                videos[key] = video_path(folder / "videos", key)
                videos[key].parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source, videos[key])
    gate(conclude(journal, videos, sum(episode.effort.wall_s for episode in journal.episodes())), flags["fail_below"])
    return 0


def compare(flags: Flags) -> int:
    if len(flags.operands) != 2:
        raise UsageError("usage: lerobot-sim-ros compare A B")
    a, b = (Evaluation.read(Path(operand)) for operand in flags.operands)
    result = Comparison.of(a, b)
    counts = result.successes_a, result.successes_a + len(result.gained) - len(result.lost)
    for name, operand, count in zip("AB", flags.operands, counts, strict=True):
        print(f"{name}: {count}/{result.pairs} = {100 * count / result.pairs:.1f}%  {operand}")
    for title, keys in (("Succeeded in A only", result.lost), ("Succeeded in B only", result.gained)):
        more = [f"and {len(keys) - LISTED_FLIPS} more"] if len(keys) > LISTED_FLIPS else []
        print("\n  ".join([f"{title}: {len(keys)}", *map(str, keys[:LISTED_FLIPS]), *more]))
    low, high = result.interval
    print(f"B - A: {result.difference:+.1f} points, 95% interval {low:+.1f} to {high:+.1f}")
    print(f"Exact McNemar test: p = {result.p_value:.3g}")
    if not (a.conditions and b.conditions):
        print("lerobot-eval stores no settings, so only episodes, seeds and instructions were checked to match.")
    if result.p_value >= flags["alpha"]:
        print("No significant difference.")
    elif result.difference < 0:
        raise RunError(f"B is significantly worse than A (p < {flags['alpha']:g}).")
    else:
        print("B is significantly better.")
    return 0
