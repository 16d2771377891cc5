"""Adapts the RoboMME benchmark, which ignores the seed.

Each task id selects one stored scene from a dataset split. The default split is `test`.
"""

from collections.abc import Hashable, Mapping
from typing import override

from ...core.episode.records import EpisodeKey
from .generic import Adapter


class RoboMME(Adapter):
    """Adapts RoboMME, in which each task id has exactly one start state."""

    recording_defaults: Mapping[str, object] = {"dataset_split": "train"}
    stored_starts = 1

    @override
    def repeated_starts(self, episodes_each: int) -> str:
        if episodes_each == 1:
            return ""
        scenes = ",".join(map(str, range(min(episodes_each, 100))))
        return (
            f"RoboMME ignores the seed, so {episodes_each} episodes of a task id would repeat one scene. Run one "
            f"episode of each task id, and select the scenes with the env's task_ids='[{scenes}]'. An env server needs "
            "the same task_ids in its config file."
        )

    @override
    def start_of(self, key: EpisodeKey) -> Hashable:
        return key.task, self.settings["kwargs"].get("dataset", "test")


ADAPTERS = {("robomme", ""): RoboMME}
