"""Reads a LeRobot dataset's frames as arrays, one episode at a time, and hashes episodes to recognise them later."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as arrow
import pyarrow.parquet as parquet
from numpy.typing import NDArray

from ...core.episode.records import Floats, TimeStep
from ...core.errors import UsageError
from ...core.settings import Json
from ...core.system.reading import read_json

INFO = "meta/info.json"


@dataclass(frozen=True)
class Rows:
    """Holds the actions, rewards, successes and observation hashes of one episode in a dataset.

    A dataset has no observation after the last action, so `digests` has one element fewer than it has in a bag.
    """

    file: Path
    actions: Floats  # Flat, with steps x width values.
    rewards: Floats
    successes: NDArray[np.bool_]
    digests: NDArray[np.uint64]

    @property
    def fingerprint(self) -> str:
        """Return a hash of the episode's actions, rewards and observations, which identifies it by content."""
        return fingerprint(self.actions, self.rewards, self.digests)


def fingerprint(actions: Floats, rewards: Floats, digests: NDArray[np.uint64]) -> str:
    """Return a hash that identifies an episode by its actions, rewards and observation hashes.

    The hash is the same whether the episode is in a bag or in a dataset, and at whatever position.
    """
    return hashlib.sha256(actions.tobytes() + rewards.tobytes() + digests[: len(rewards)].tobytes()).hexdigest()[:20]


def read_info(root: Path) -> Json:
    """Read the features and the episode and frame totals from a dataset's `meta/info.json`."""
    try:
        info = dict(read_json(root / INFO))
        return {name: info[name] for name in ("features", "total_episodes", "total_frames")}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UsageError(f"Cannot read {root / INFO}: {error!r}") from error


def read_episodes(root: Path, features: Json) -> Iterator[Rows]:
    """Yield the data of each episode in a dataset, in order.

    `features` are the features that were recorded. Columns that were added to the dataset later are ignored.
    """
    if removed := features.keys() - read_info(root)["features"].keys():
        raise UsageError(f"{root} was edited: it no longer has {', '.join(sorted(removed))}.")
    cameras = {name for name, feature in features.items() if feature["dtype"] in ("video", "image")}
    vectors = [name for name in features if name.startswith("observation.") and name not in cameras]
    episodes = frames = 0
    for file in data_files(root):
        columns = read_columns(file, ["episode_index", "action", "next.reward", "next.success", *vectors])
        numbers = columns["episode_index"].ravel()
        for rows in np.split(np.arange(len(numbers)), np.flatnonzero(np.diff(numbers)) + 1):
            if numbers[rows[0]] != episodes:
                raise UsageError(f"{root} is damaged: episode {episodes} is not in its data files.")
            observations = (TimeStep({name: columns[name][row].astype(np.float32) for name in vectors}) for row in rows)
            yield Rows(
                file,
                columns["action"][rows].astype(np.float32).ravel(),
                columns["next.reward"][rows].astype(np.float32).ravel(),
                columns["next.success"][rows].ravel(),
                np.array([time_step.digest() for time_step in observations], np.uint64),
            )
            episodes, frames = episodes + 1, frames + len(rows)
    if frames != (listed := read_info(root)["total_frames"]):
        raise UsageError(f"{root} is damaged: its data files hold {frames} frames, but {INFO} counts {listed}.")


def data_files(root: Path) -> list[Path]:
    """Return the dataset's parquet files that have one row per frame, in order."""
    return sorted(root.glob("data/chunk-*/file-*[0-9].parquet"))


def episode_files(root: Path) -> list[Path]:
    """Return the dataset's parquet files that have one row per episode, in order."""
    return sorted(root.glob("meta/episodes/chunk-*/file-*[0-9].parquet"))


def read_table(file: Path, names: list[str] | None = None) -> arrow.Table:
    """Read the named columns of a parquet file as an Arrow table. By default, all columns are read."""
    with file.open("rb") as content:
        return parquet.ParquetFile(content).read(names)


def read_columns(file: Path, names: list[str]) -> dict[str, NDArray[Any]]:
    """Read the named columns of a parquet file, each as an array of shape (rows, components)."""
    try:
        table = read_table(file, names)
        return {name: _as_matrix(table[name]) for name in names}
    except (OSError, ValueError, KeyError) as error:
        raise UsageError(f"Cannot read {file}: {error}") from error


def _as_matrix(column: arrow.ChunkedArray) -> NDArray[Any]:
    """Convert an Arrow column to an array of shape (rows, components), flattening any nested lists."""
    values = plain_lists(column).combine_chunks()
    while arrow.types.is_nested(values.type):
        values = values.flatten()
    return np.asarray(values.to_numpy(zero_copy_only=False)).reshape(len(column), -1)


def plain_lists(column: arrow.ChunkedArray) -> arrow.ChunkedArray:
    """Unwrap an Arrow extension column into plain nested lists. Any other column is returned unchanged.

    LeRobot datasets store a feature of two or more dimensions as such an extension type.
    """
    if isinstance(column.type, arrow.BaseExtensionType):
        return arrow.chunked_array([chunk.storage for chunk in column.chunks], column.type.storage_type)
    return column
