"""`merge` and `compare`."""

import shutil
from pathlib import Path

from ..errors import RunError, UsageError
from ..files import drafted, lock_folder
from ..records import EpisodeKey
from ..scoring.compare import Comparison, Evaluation
from ..scoring.folder import refuse_overwriting
from ..scoring.journal import Journal
from ..scoring.shards import join_shards, read_shards
from .flags import Flags

LISTED_FLIPS = 200


def merge(flags: Flags) -> int:
    if not flags.operands or not flags["output_dir"]:
        raise UsageError("usage: lerobot-sim-ros merge SHARD… --output_dir=OUT")
    folder = Path(flags["output_dir"])
    shards = read_shards([Path(operand) for operand in flags.operands])
    refuse_overwriting(folder, resume=False)
    from ..bags.writer import remove_own_files
    from ..ros.evaluation import conclude, gate

    folder.mkdir(parents=True, exist_ok=True)
    lock_folder(folder)
    remove_own_files(folder / "bag")
    journal = join_shards(shards, folder)
    videos = {key: path for shard in shards for key, path in _copy_videos(shard, folder / "videos").items()}
    gate(conclude(journal, videos), flags["fail_below"])
    return 0


def _copy_videos(shard: Journal, folder: Path) -> dict[EpisodeKey, Path]:
    from ..bags.video import place_for_video, video_path

    videos, filmed = {}, shard.path.with_name("videos")
    for episode in shard.episodes():
        # Videos of format 1 do not say which episode they show, so their name has to do.
        source = video_path(filmed, episode.key) if shard.format_version == 1 else place_for_video(filmed, episode)
        if source.is_file():
            videos[episode.key] = place_for_video(folder, episode)
            with drafted(videos[episode.key]) as draft:
                shutil.copyfile(source, draft)
    return videos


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
