"""Where `replay` sends an episode's steps: videos, a dataset, or the live topics."""

import sys
from pathlib import Path
from typing import Any, Protocol

from ..bags.contents import Bag, Item
from ..datasets.folder import DatasetFolder
from ..datasets.layout import schema, short_hash
from ..errors import UsageError
from ..files import numbered
from ..records import Observation, differences
from .dataset import dataset_options
from .flags import Flags


class Output(Protocol):
    def wants(self, item: Item) -> bool: ...

    def add(self, item: Item, observation: Observation) -> None:
        """Steps come in order within an episode. Those of several sims may be interleaved."""

    def finish(self) -> None: ...

    def abandon(self) -> None: ...


def make_outputs(flags: Flags, bag: Bag, items: list[Item]) -> list[Output]:
    outputs: list[Output] = []
    if flags["video"]:
        outputs.append(Videos(Path(flags["video"])))
    if flags.group("dataset"):
        outputs.append(Dataset(flags, bag, items))
    if flags["play"]:
        outputs.append(Playback(flags, bag))
    return outputs


class Videos:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._writers: dict[str, Any] = {}

    def wants(self, item: Item) -> bool:
        return True

    def add(self, item: Item, observation: Observation) -> None:
        from ..bags.video import VideoWriter, video_path

        if observation.step == 0:
            names, busy = numbered(video_path(self._folder, item.key)), {each.path for each in self._writers.values()}
            path = next(name for name in names if not name.exists() and name not in busy)
            self._writers[item.episode_id] = VideoWriter(path, item.description, item.episode_id)
        self._writers[item.episode_id].add(observation)
        if observation.step == item.steps:
            writer = self._writers.pop(item.episode_id)
            writer.save()
            print(writer.path)

    def finish(self) -> None:
        return

    def abandon(self) -> None:
        for writer in self._writers.values():
            writer.abandon()


class Dataset:
    def __init__(self, flags: Flags, bag: Bag, items: list[Item]) -> None:
        from ..datasets.rows import fingerprint

        self._options, self._bag = dataset_options(flags), bag
        first = items[0].description
        for other in {id(item.description): item.description for item in items}.values():
            if changed := differences(schema(first, self._options), schema(other, self._options)):
                raise UsageError(f"The bag's sims do not fit one dataset. Choose with --task. {changed[0]}")
        self._command = flags.command_line(resume="true")
        self._folder = DatasetFolder(self._options, first, flags["resume"], self._command)
        # An episode that ran twice with the same rows, as after a crash, is one episode.
        index = self._folder.index()
        taken = {(entry.key.task, entry.key.seed, entry.fingerprint) for entry in (*index.episodes, *index.removed)}
        self._names: dict[str, str] = {}
        for item in items:
            episode = bag.episode(item)
            content = item.key.task, item.key.seed, fingerprint(episode.actions, episode.rewards, episode.digests)
            if content not in taken and (item.success or not self._options.only_successes):
                self._names[item.episode_id] = short_hash(content)
                taken.add(content)
        self._writers: dict[str, Any] = {}

    def wants(self, item: Item) -> bool:
        return item.episode_id in self._names

    def add(self, item: Item, observation: Observation) -> None:
        from ..datasets.episode_writer import EpisodeWriter

        if observation.step == 0:
            self._writers[item.episode_id] = EpisodeWriter(self._options, item.description)
        self._writers[item.episode_id].add(observation)
        if observation.step == item.steps:
            self._writers[item.episode_id].save(self._bag.episode(item).outcome, self._names[item.episode_id])
            del self._writers[item.episode_id]

    def finish(self) -> None:
        print(f"Wrote {self._folder.finish()} episodes: {self._folder.root}")

    def abandon(self) -> None:
        for writer in self._writers.values():
            writer.abandon()
        if saved := self._folder.count():
            print(f"{saved} saved episodes are kept. To finish the dataset:\n  {self._command}", file=sys.stderr)


class Playback:
    def __init__(self, flags: Flags, bag: Bag) -> None:
        from ..ros.player import Player

        self._player, self._bag = Player(flags["namespace"] or "/sim", flags["rate"]), bag

    def wants(self, item: Item) -> bool:
        return True

    def add(self, item: Item, observation: Observation) -> None:
        if observation.step == 0:
            self._player.describe(item.description)
        self._player.play(observation)
        if observation.step == item.steps:
            self._player.end(self._bag.episode(item))

    def finish(self) -> None:
        self._player.close()

    abandon = finish
