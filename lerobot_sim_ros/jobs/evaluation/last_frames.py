"""Which failures get a picture of their end. Drawing one takes as long as a hundred steps, so they are few."""

import math
from collections import Counter

from ...core.episode.description import Task
from ...core.episode.records import Cell, Episode, EpisodeKey
from ...core.run.header import Header
from ...results.report import frames_of_a_cell


class FrameQuota:
    """Each cell has an equal share, which it spreads over its tasks."""

    def __init__(self, header: Header) -> None:
        self._of_cell = frames_of_a_cell(len(header.grid.cells()))
        self._of_task = math.ceil(self._of_cell / len(header.description.tasks))
        self._taken: Counter[Cell | tuple[Cell, Task]] = Counter()

    def wants(self, key: EpisodeKey) -> bool:
        """Whether this episode is to have one, if it fails."""
        return self._taken[key.cell] < self._of_cell and self._taken[key.cell, key.task] < self._of_task

    def add(self, episode: Episode) -> None:
        """Count a finished episode."""
        if episode.last_frame:
            self._taken.update([episode.key.cell, (episode.key.cell, episode.key.task)])
