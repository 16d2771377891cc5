"""A dataset that we recorded, as episodes to check."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as parquet

from ..errors import UsageError
from ..records import Description, Episode, Frame
from .layout import NOTICE, Index


def recorded_episodes(root: Path) -> Iterator[tuple[Description, Episode]]:
    """A dataset has no observation after the last action, so each episode has one digest fewer than a bag's."""
    if (root / NOTICE).exists():
        raise UsageError(f"{root}: {(root / NOTICE).read_text(encoding='utf-8').strip()}")
    index = Index.read(root)
    descriptions = {name: Description.from_json(content) for name, content in index.descriptions.items()}
    vectors = [f.name for f in next(iter(descriptions.values())).features if not f.is_image]
    count = 0
    columns = ["episode_index", "action", "next.reward", "next.success", *vectors]
    for number, group in groupby(_rows(root, columns), lambda row: row["episode_index"]):
        if number != count or count == len(index.episodes):
            break
        entry, rows = index.episodes[number], list(group)
        digests = [Frame({name: np.array(row[name], np.float32) for name in vectors}).digest() for row in rows]
        episode = Episode(
            entry.name,
            entry.key,
            entry.outcome,
            actions=np.array([row["action"] for row in rows], np.float32).ravel(),
            rewards=np.array([row["next.reward"] for row in rows], np.float32),
            successes=np.array([row["next.success"] for row in rows], np.bool_),
            digests=np.array(digests, np.uint64),
        )
        yield descriptions[entry.description], episode
        count += 1
    else:
        if count == len(index.episodes):
            return
    raise UsageError(f"{root} was edited: from episode {count} on, its data does not match its stored keys.")


def _rows(root: Path, columns: list[str]) -> Iterator[dict[str, Any]]:
    for path in sorted(root.glob("data/*/*.parquet")):
        try:
            for batch in parquet.ParquetFile(path).iter_batches(batch_size=1024, columns=columns):
                yield from batch.to_pylist()
        except (OSError, ValueError) as error:
            raise UsageError(f"Cannot read {path}: {error}") from error
