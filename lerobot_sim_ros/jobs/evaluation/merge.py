"""Merges the result folders of `eval --shard=I/N` into one result."""

import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

from ...core.episode.records import EpisodeKey
from ...core.system.files import drafted, lock_folder
from ...storage.bags.writer import remove_own_files
from ...storage.journal import Journal
from ...storage.results_folder import refuse_overwriting
from ...storage.shards import join_shards, read_shards
from ...storage.video import free_video_path, video_path
from .conclude import conclude


def merge(shard_folders: Sequence[Path], folder: Path, fail_below: float, allowed: Collection[str]) -> None:
    """Join the parts of an evaluation that `--shard` split, and write the episodes, videos and results into `folder`.

    Afterwards, raise a RunError if any success rate is below `fail_below` percent.
    """
    shards = read_shards(shard_folders, allowed)
    refuse_overwriting(folder, resume=False)
    folder.mkdir(parents=True, exist_ok=True)
    lock_folder(folder)
    remove_own_files(folder / "bag")
    journal = join_shards(shards, folder, allowed)
    videos = {key: path for shard in shards for key, path in _copy_videos(shard, folder / "videos").items()}
    conclude(journal, videos, with_bag=True, fail_below=fail_below)


def _copy_videos(shard: Journal, folder: Path) -> dict[EpisodeKey, Path]:
    videos, filmed = {}, shard.path.with_name("videos")
    for episode in shard.episodes():
        # Videos in the oldest result format do not store their episode id, so they are matched by file name alone.
        source = video_path(filmed, episode.key) if shard.format_version == 1 else free_video_path(filmed, episode)
        if source.is_file():
            videos[episode.key] = free_video_path(folder, episode)
            with drafted(videos[episode.key]) as draft:
                shutil.copyfile(source, draft)
    return videos
