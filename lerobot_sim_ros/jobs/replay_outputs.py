"""Writes replayed episodes as videos or as a dataset. `ros/player.py` has a third output, for live topics."""

from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, override

from ..core.differences import differences
from ..core.episode.records import EpisodeKey, Observation
from ..core.errors import UsageError
from ..core.run.spec import DatasetSpec
from ..core.system.console import say
from ..core.system.files import numbered
from ..results.records import ReplayResult
from ..storage.bags.contents import Bag, BagEpisode
from ..storage.datasets.folder import DatasetFolder
from ..storage.datasets.layout import schema, short_hash

if TYPE_CHECKING:  # These modules load FFmpeg and torch, which checking a bag does not need.
    from ..storage.datasets.episode_writer import EpisodeWriter
    from ..storage.video import VideoWriter


class Output(ABC):
    """Receives the steps of replayed episodes, with their images, to write or publish them."""

    takes_interleaved_steps = True  # Steps of several sims may alternate. Each episode's steps always come in order.

    def wants(self, stored: BagEpisode) -> bool:
        """Return whether this output should receive the episode."""
        return True

    @abstractmethod
    def add(self, stored: BagEpisode, observation: Observation) -> None:
        """Receive the next step of an episode. The steps run from 0 to `stored.steps`, inclusive."""

    @abstractmethod
    def finish(self, result: ReplayResult) -> ReplayResult:
        """Complete the output, and return `result` with the paths of any written files added."""

    @abstractmethod
    def abandon(self) -> None:
        """Stop after an error, keeping the episodes that are already complete."""


class VideoOutput(Output):
    """Writes an MP4 file for each episode, and never overwrites an existing file."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._writers: dict[str, VideoWriter] = {}
        self._saved: list[Path] = []

    @override
    def add(self, stored: BagEpisode, observation: Observation) -> None:
        from ..storage.video import VideoWriter, video_path

        if observation.step == 0:
            busy = {writer.path for writer in self._writers.values()}
            names = numbered(video_path(self._folder, stored.key))
            path = next(name for name in names if not name.exists() and name not in busy)
            self._writers[stored.episode_id] = VideoWriter(path, stored.description, stored.episode_id)
        self._writers[stored.episode_id].add(observation)
        if observation.step == stored.steps:
            writer = self._writers.pop(stored.episode_id)
            writer.save()
            self._saved.append(writer.path)
            print(writer.path)

    @override
    def finish(self, result: ReplayResult) -> ReplayResult:
        return replace(result, videos=tuple(self._saved))

    @override
    def abandon(self) -> None:
        for writer in self._writers.values():
            writer.abandon()


class DatasetOutput(Output):
    """Writes replayed episodes to a LeRobot dataset, skipping episodes that the dataset already has."""

    def __init__(self, dataset: DatasetSpec, resume: bool, command: str, bag: Bag, chosen: list[BagEpisode]) -> None:
        """Open the dataset and decide which episodes to add. `command` is the command line that resumes this work."""
        from ..storage.datasets.rows import fingerprint

        self._dataset, self._command, self._bag = dataset, command, bag
        first = chosen[0].description
        for other in {id(stored.description): stored.description for stored in chosen}.values():
            if changed := differences(schema(first, dataset), schema(other, dataset), ("one sim", "another")):
                raise UsageError(f"The bag's sims do not fit one dataset ({changed[0]}). Select episodes with --task.")
        self._folder = DatasetFolder(dataset, first, resume, command)
        # An episode that ran twice with the same data, for example after a crash, is stored only once.
        index = self._folder.index()
        taken = {_identity(entry.key, entry.fingerprint) for entry in (*index.episodes, *index.removed)}
        self._names: dict[str, str] = {}
        for stored in chosen:
            episode = bag.load(stored)
            identity = _identity(stored.key, fingerprint(episode.actions, episode.rewards, episode.digests))
            if identity not in taken and (stored.success or not dataset.only_successes):
                self._names[stored.episode_id] = short_hash(identity)
                taken.add(identity)
        self._writers: dict[str, EpisodeWriter] = {}

    @override
    def wants(self, stored: BagEpisode) -> bool:
        return stored.episode_id in self._names

    @override
    def add(self, stored: BagEpisode, observation: Observation) -> None:
        from ..storage.datasets.episode_writer import EpisodeWriter

        if observation.step == 0:
            self._writers[stored.episode_id] = EpisodeWriter(self._dataset, stored.description)
        self._writers[stored.episode_id].add(observation)
        if observation.step == stored.steps:
            self._writers[stored.episode_id].save(self._bag.load(stored).outcome, self._names[stored.episode_id])
            del self._writers[stored.episode_id]

    @override
    def finish(self, result: ReplayResult) -> ReplayResult:
        print(f"Wrote {self._folder.finish()} episodes: {self._folder.root}")
        return replace(result, dataset=self._folder.root)

    @override
    def abandon(self) -> None:
        for writer in self._writers.values():
            writer.abandon()
        if saved := self._folder.count():
            say(f"{saved} saved episodes are kept. To finish the dataset:\n  {self._command}")


def _identity(key: EpisodeKey, fingerprint: str) -> tuple[object, ...]:
    """Return a value that is equal for two episodes if one is a duplicate of the other.

    The value includes the episode's condition, such as changed lighting, because that can give different images for the
    same actions.
    """
    return key.task, key.seed, fingerprint, *filter(None, [key.condition])
