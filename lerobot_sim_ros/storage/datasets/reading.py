"""A dataset that we recorded, as episodes to check."""

from collections.abc import Iterator
from pathlib import Path

from ...core.episode.description import Description
from ...core.episode.records import Episode
from ...core.errors import UsageError
from .layout import NOTICE
from .pairing import paired_index
from .rows import read_episodes, read_info


class RecordedDataset:
    """`keyless` has the numbers of the episodes that another program added or changed."""

    def __init__(self, root: Path) -> None:
        if (root / NOTICE).exists():
            raise UsageError(f"{root}: {(root / NOTICE).read_text(encoding='utf-8').strip()}")
        self._root, self._index = root, paired_index(root)
        # An episode whose rows were changed has lost its key. Checking it in its old place shows the change.
        self._entries = {entry.episode_index: entry for entry in (*self._index.removed, *self._index.episodes)}
        self.keyless = [number for number in range(read_info(root)["total_episodes"]) if number not in self._entries]

    def episodes(self) -> Iterator[tuple[Description, Episode]]:
        """Each one that has a key, with the simulator that it was recorded on."""
        descriptions = {name: self._index.description(name) for name in self._index.descriptions}
        for number, rows in enumerate(read_episodes(self._root, self._index.schema["features"])):
            if entry := self._entries.get(number):
                steps = rows.actions, rows.rewards, rows.successes, rows.digests
                yield descriptions[entry.description], Episode(entry.name, entry.key, entry.outcome, "", "", *steps)
