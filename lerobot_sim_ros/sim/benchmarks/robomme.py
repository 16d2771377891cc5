"""RoboMME ignores the seed: a task id is the number of one stored scene, in a split that is `test` by default."""

from collections.abc import Hashable, Mapping
from typing import override

from ...core.episode.records import EpisodeKey
from .generic import Adapter


class RoboMME(Adapter):
    """Each task id has one start."""

    recording_defaults: Mapping[str, object] = {"dataset_split": "train"}
    stored_starts = 1

    @override
    def repeated_starts(self, episodes_each: int) -> str:
        if episodes_each == 1:
            return ""
        scenes = ",".join(map(str, range(min(episodes_each, 100))))
        return (
            f"RoboMME ignores the seed, so {episodes_each} episodes of a task id would repeat one scene. Run one "
            f"episode of each id, and name the scenes with the env's task_ids='[{scenes}]'. A server needs the same "
            "task_ids in its file."
        )

    @override
    def start_of(self, key: EpisodeKey) -> Hashable:
        return key.task, self.settings["kwargs"].get("dataset", "test")


ADAPTERS = {("robomme", ""): RoboMME}
