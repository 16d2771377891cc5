"""Merges datasets with lerobot's `aggregate_datasets`, works around its bugs, and verifies the result."""

import contextlib
import io
import shutil
import tempfile
import uuid
from collections import defaultdict
from collections.abc import Iterator
from itertools import batched, groupby
from pathlib import Path
from typing import Any

import av
import datasets
import numpy as np
import pyarrow as arrow
import pyarrow.parquet as parquet
from lerobot.datasets import LeRobotDataset, aggregate_datasets
from lerobot.datasets.compute_stats import get_feature_stats
from lerobot.datasets.utils import DEFAULT_VIDEO_PATH
from lerobot.datasets.video_utils import decode_video_frames
from numpy.typing import NDArray

from ...core.errors import RunError
from ...core.settings import Json
from .layout import Index
from .rows import data_files, episode_files, plain_lists, read_episodes, read_info, read_table
from .statistics import Statistics, write_statistics

# The most datasets in one merge. lerobot rewrites its output for each input, so a single merge of all datasets would
# take quadratic time.
FAN_IN = 16
TOLERANCE_S = 1e-4  # lerobot's reader accepts a frame that is this far from its expected timestamp.


@contextlib.contextmanager
def scratch_folder(parent: Path | None) -> Iterator[Path]:
    """Yield a temporary folder, and redirect lerobot's temporary files and the Hugging Face datasets cache into it.

    Otherwise, temporary files and a cache entry for every merged episode would be left behind elsewhere.
    """
    av.logging.set_libav_level(av.logging.ERROR)  # Otherwise FFmpeg prints a line for each video that it joins.
    datasets.disable_progress_bars()
    before = tempfile.tempdir, datasets.config.HF_DATASETS_CACHE
    with tempfile.TemporaryDirectory(dir=parent) as scratch:
        tempfile.tempdir, datasets.config.HF_DATASETS_CACHE = scratch, Path(scratch) / "cache"
        try:
            yield Path(scratch)
        finally:
            tempfile.tempdir, datasets.config.HF_DATASETS_CACHE = before


def merge(repo_id: str, finished: Path | None, parts: list[Path], index: Index, scratch: Path) -> Path:
    """Merge single-episode datasets into one dataset inside `scratch`, and return its path.

    The episodes of the existing dataset `finished`, if there is one, come first, followed by the `parts`. `index`
    describes the episodes of the result.
    """
    sources = [
        _aggregate(repo_id, list(group), scratch, join_videos=streams is not None)
        for streams, group in groupby(parts, _joinable_streams)
    ]
    # The finished dataset's videos are copied as they are, so nothing that is added can damage them.
    sources = [finished, *sources] if finished else sources
    merged = sources[0] if len(sources) == 1 else _aggregate(repo_id, sources, scratch, join_videos=False)
    _point_episodes_at_their_files(merged)
    write_statistics(merged)
    index.write(merged)
    _verify(repo_id, merged, index, len(parts))
    return merged


def missing_videos(root: Path) -> list[Path]:
    """Return the video files that a dataset's episodes refer to, but that do not exist."""
    cameras = [name for name, feature in read_info(root)["features"].items() if feature["dtype"] == "video"]
    episodes = (episode for file in episode_files(root) for episode in read_table(file).to_pylist())
    videos = {_video_file(root, episode, camera) for episode in episodes for camera in cameras}
    return sorted(path for path in videos if not path.is_file())


def _point_episodes_at_their_files(root: Path) -> None:
    """Correct the chunk and file numbers in the rows of `meta/episodes` after a merge.

    lerobot joins these files but leaves the old numbers in the rows, and `lerobot-edit-dataset` needs correct numbers.
    """
    for file in episode_files(root):
        table = read_table(file)
        for name, numbered in (("chunk_index", file.parent.name), ("file_index", file.stem)):
            position, number = table.column_names.index(f"meta/episodes/{name}"), int(numbered.partition("-")[2])
            table = table.set_column(position, f"meta/episodes/{name}", arrow.array([number] * len(table)))
        _write_table(table, file)


def _joinable_streams(part: Path) -> list[bytes] | None:
    """Return the stream headers of a dataset's videos, or None if the videos cannot be concatenated.

    Videos are concatenated without decoding. That works only if their headers are equal and they have no B-frames.
    """
    headers = []
    for path in sorted(part.glob("videos/*/*/*.mp4")):
        with av.open(str(path)) as video:
            codec = video.streams.video[0].codec_context
            if codec.has_b_frames:
                return None
            headers.append(bytes(codec.extradata or b""))
    return headers


def _aggregate(repo_id: str, sources: list[Path], scratch: Path, join_videos: bool) -> Path:
    """Merge datasets into a new folder in `scratch`, at most `FAN_IN` at a time, and return that folder."""
    if len(sources) > FAN_IN:
        halfway = [_aggregate(repo_id, list(group), scratch, join_videos) for group in batched(sources, FAN_IN)]
        return _aggregate(repo_id, halfway, scratch, join_videos)
    views, target = [_mergeable_view(source, scratch) for source in sources], scratch / uuid.uuid4().hex
    with contextlib.redirect_stderr(io.StringIO()):  # Each call would print two progress bars.
        aggregate_datasets([repo_id] * len(views), repo_id, views, target, concatenate_videos=join_videos)
    for folder in (*views, *sources):
        if folder.parent == scratch:
            shutil.rmtree(folder)
    return target


def _mergeable_view(source: Path, scratch: Path) -> Path:
    """Create a view of a dataset, mostly of symlinks, whose tables have column types that pandas can concatenate."""
    view, features = scratch / uuid.uuid4().hex, read_info(source)["features"]
    (view / "meta").mkdir(parents=True)
    (view / "meta/stats.json").write_text("{}")  # `merge` computes the statistics of the final dataset.
    for name in ("meta/info.json", "meta/tasks.parquet", "videos"):
        (view / name).symlink_to(source / name)
    cameras = [name for name, feature in features.items() if feature["dtype"] == "video"]
    arrays = [name for name, f in features.items() if len(f["shape"]) > 1 and f["dtype"] not in ("video", "image")]
    for file in episode_files(source):
        episodes = _with_uniform_statistics(read_table(file), cameras, arrays, source)
        _write_table(episodes, view / file.relative_to(source))
    if arrays:  # These are features with several dimensions, such as a depth map.
        for file in data_files(source):
            table = read_table(file)
            plain = arrow.table({name: plain_lists(table[name]) for name in table.column_names})
            _write_table(plain, view / file.relative_to(source))
    else:
        (view / "data").symlink_to(source / "data")
    return view


def _with_uniform_statistics(episodes: arrow.Table, cameras: list[str], arrays: list[str], root: Path) -> arrow.Table:
    """Return the episode table with its statistics columns in uniform shapes and types, so that it can be merged.

    For an episode of a single frame, lerobot computes no camera statistics, and gives the other statistics different
    shapes and types.
    """
    columns = {name: episodes[name] for name in episodes.column_names}
    for name, column in columns.items():
        if name.startswith("stats/") and name.endswith(("/min", "/max")):
            columns[name] = column.cast(_as_doubles(column.type))
    recomputed = {}
    for camera in cameras:
        if f"stats/{camera}/mean" not in columns:
            recomputed[camera] = [_first_frame_statistics(root, episode, camera) for episode in episodes.to_pylist()]
    for name in arrays:
        # For an episode of one frame, lerobot stores the frame itself as the "mean".
        frames = [np.array(mean) for mean in columns[f"stats/{name}/mean"].to_pylist()]
        if frames[0].ndim > 1:
            recomputed[name] = [_array_statistics(frame) for frame in frames]
    for name, each in recomputed.items():
        columns |= {f"stats/{name}/{key}": [values[key].tolist() for values in each] for key in each[0]}
    return arrow.table(columns)


def _array_statistics(frame: NDArray[Any]) -> Statistics:
    return {**get_feature_stats(frame.reshape(-1, frame.shape[-1]), axis=0, keepdims=False), "count": np.array([1])}


def _as_doubles(kind: arrow.DataType) -> arrow.DataType:
    return arrow.list_(_as_doubles(kind.value_type)) if arrow.types.is_nested(kind) else arrow.float64()


def _first_frame_statistics(root: Path, episode: Json, camera: str) -> Statistics:
    times = [episode[f"videos/{camera}/from_timestamp"]]
    frames = decode_video_frames(_video_file(root, episode, camera), times, TOLERANCE_S, "pyav").double().numpy()
    values = get_feature_stats(frames, axis=(0, 2, 3), keepdims=True)
    return {key: value if key == "count" else value[0] for key, value in values.items()}


def _verify(repo_id: str, root: Path, index: Index, added: int) -> None:
    """Verify a merged dataset: each episode must have its rows, and the last `added` episodes must decode fully."""
    found = [rows.fingerprint for rows in read_episodes(root, index.schema["features"])]
    for entry in index.episodes:
        if found[entry.episode_index] != entry.fingerprint:
            raise RunError(f"the data of episode {entry.episode_index} changed during the merge")
    dataset = LeRobotDataset(repo_id, root=root, episodes=[len(found) - 1], video_backend="pyav")
    dataset[len(dataset) - 1]
    wanted: dict[Path, list[float]] = defaultdict(list)
    for episode in dataset.meta.episodes.select(range(len(found) - added, len(found))):
        for camera in dataset.meta.video_keys:
            start = episode[f"videos/{camera}/from_timestamp"]
            wanted[_video_file(root, episode, camera)] += [start + k / dataset.fps for k in range(episode["length"])]
    for path, times in wanted.items():
        with av.open(str(path)) as video:
            video.streams.video[0].thread_type = "AUTO"
            decoded = [frame.time for frame in video.decode(video=0) if not frame.is_corrupt]
        if len(decoded) != len(times) or not np.allclose(decoded, times, rtol=0, atol=TOLERANCE_S):
            name = path.relative_to(root)
            raise RunError(f"{name} has {len(decoded)} readable frames, but needs {len(times)} at the right timestamps")


def _video_file(root: Path, episode: Json, camera: str) -> Path:
    chunk, file = (episode[f"videos/{camera}/{name}"] for name in ("chunk_index", "file_index"))
    return root / str(DEFAULT_VIDEO_PATH.format(video_key=camera, chunk_index=chunk, file_index=file))


def _write_table(table: arrow.Table, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(table, path)
