"""Reads a dataset that this package recorded, so that `replay` can check its episodes against the simulator."""

from collections.abc import Iterator
from pathlib import Path

from ...core.episode.description import Description
from ...core.episode.records import Episode
from ...core.errors import UsageError
from .layout import NOTICE
from .pairing import paired_index
from .rows import read_episodes, read_info


class RecordedDataset:
    """Reads the episodes of a finished dataset that this package recorded.

    `keyless` lists the numbers of the episodes whose task and seed are unknown, because another program added or
    changed them.
    """

    def __init__(self, root: Path) -> None:
        if (root / NOTICE).exists():
            raise UsageError(f"{root}: {(root / NOTICE).read_text(encoding='utf-8').strip()}")
        self._root, self._index = root, paired_index(root)
        # An episode whose data was changed no longer matches its entry. Using the entry at its old position lets the
        # check report the change.
        self._entries = {entry.episode_index: entry for entry in (*self._index.removed, *self._index.episodes)}
        self.keyless = [number for number in range(read_info(root)["total_episodes"]) if number not in self._entries]

    def episodes(self) -> Iterator[tuple[Description, Episode]]:
        """Yield each episode whose task and seed are known, with the description of the sim that recorded it."""
        descriptions = {name: self._index.description(name) for name in self._index.descriptions}
        for number, rows in enumerate(read_episodes(self._root, self._index.schema["features"])):
            if entry := self._entries.get(number):
                steps = rows.actions, rows.rewards, rows.successes, rows.digests
                yield descriptions[entry.description], Episode(entry.name, entry.key, entry.outcome, "", "", *steps)
