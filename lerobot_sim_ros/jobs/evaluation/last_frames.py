"""Chooses the few failed episodes whose last frame is saved. Rendering a frame takes as long as a hundred steps."""

import math
from collections import Counter

from ...core.episode.description import Task
from ...core.episode.records import Cell, Episode, EpisodeKey
from ...core.run.header import Header
from ...results.report import frames_per_cell


class FrameQuota:
    """Limits how many failed episodes get an image of their last frame in the report.

    Each cell (each combination of agent, condition, inference type and latency) has an equal share of the images, and
    spreads that share over its tasks.
    """

    def __init__(self, header: Header) -> None:
        self._per_cell = frames_per_cell(len(header.grid.cells()))
        self._per_task = math.ceil(self._per_cell / len(header.description.tasks))
        self._taken: Counter[Cell | tuple[Cell, Task]] = Counter()

    def wants(self, key: EpisodeKey) -> bool:
        """Return whether this episode's last frame should be saved if the episode fails."""
        return self._taken[key.cell] < self._per_cell and self._taken[key.cell, key.task] < self._per_task

    def add(self, episode: Episode) -> None:
        """Count a finished episode against the quota, if its last frame was saved."""
        if episode.last_frame:
            self._taken.update([episode.key.cell, (episode.key.cell, episode.key.task)])
