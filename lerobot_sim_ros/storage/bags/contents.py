"""The episodes in a bag, paired with their observations by episode id and step, never by time."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from rosbags.serde import SerdeError

from ...core.episode.assembler import EpisodeAssembler, Lost
from ...core.episode.description import MESSAGE_FORMAT, Description
from ...core.episode.records import Episode, EpisodeKey, Observation
from ...core.errors import UsageError
from .codec import decode
from .reader import BagReader
from .upgrade import upgraded_messages


@dataclass(frozen=True, slots=True)
class BagEpisode:
    """A whole episode of a bag. Its steps stay on disk."""

    episode_id: str
    key: EpisodeKey
    success: bool
    steps: int
    namespace: str
    description: Description
    offset: int  # in the bag's spool
    has_frames: bool  # the bag holds each of its observations, with images


@dataclass(frozen=True, slots=True)
class _End:
    episode_id: str
    key: EpisodeKey
    success: bool
    steps: int
    namespace: str
    description_number: int  # among those of its namespace
    offset: int


@dataclass
class _Sim:
    descriptions: list[Description] = field(default_factory=list)
    first: Observation | None = None  # of its observations in the bag


class Bag:
    """`episodes` lists the whole ones, in key order. `notes` says what was skipped, and why."""

    def __init__(self, path: Path) -> None:
        self.reader = BagReader(path)
        self.notes: list[str] = []
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115  (lives as long as the bag)
        self._sims: dict[str, _Sim] = {}
        self.episodes = self._index()
        self.notes += [f"{name} is cut off; reading the episodes before the cut" for name in self.reader.cut_off]
        self.notes += self.reader.damage
        if not self.episodes:
            held = [f"{topic} ({kind}): {count} messages" for (topic, kind), count in self.reader.topics.items()]
            lines = [*self.notes, "It holds:" if held else "It holds no messages.", *held]
            reason = f"{path} has no whole episode. That takes a sim's description and episode topics."
            raise UsageError("\n  ".join([reason, *lines]))

    def load(self, stored: BagEpisode) -> Episode:
        """Its actions, rewards and digests."""
        self._spool.seek(stored.offset)
        episode: Episode = pickle.load(self._spool)  # written by _index, in this process
        return episode

    def observations(self, episodes: Iterable[BagEpisode]) -> Iterator[tuple[BagEpisode, Observation]]:
        """The stored steps of episodes that have frames, in order within each. Several sims' are interleaved."""
        wanted = {episode.episode_id: episode for episode in episodes}
        if not wanted:
            return
        assembler = EpisodeAssembler[BagEpisode](remembered=None)
        for _, record in self._records():
            if isinstance(record, Observation) and (episode := wanted.get(record.episode_id)):
                for event in assembler.observe(record, len(episode.description.cameras)):
                    if isinstance(event, Observation):
                        yield episode, event

    def _records(self) -> Iterator[tuple[str, Description | Observation | Episode | None]]:
        for message in upgraded_messages(self.reader):
            try:
                record = decode(message)
            except (SerdeError, ValueError, TypeError, IndexError, MemoryError) as error:
                self.reader.damage.add(f"a message on {message.topic} cannot be decoded ({error})")
                continue
            yield message.topic.rpartition("/")[0], record

    def _index(self) -> list[BagEpisode]:
        assembler = EpisodeAssembler[_End](remembered=None)
        ends: list[_End] = []
        observed: set[str] = set()
        ended: set[str] = set()
        with_frames: set[str] = set()
        for namespace, record in self._records():
            sim = self._sims.setdefault(namespace, _Sim())
            events: list[Observation | _End | Lost] = []
            if isinstance(record, Description):
                if record.format_version > MESSAGE_FORMAT:
                    raise UsageError(f"The bag has format {record.format_version}. Upgrade lerobot_sim_ros to read it.")
                sim.descriptions.append(record)
                self._latest_description = record
            elif isinstance(record, Observation):
                observed.add(record.episode_id)
                sim.first = sim.first or record
                events += assembler.observe(record, len(sim.descriptions[-1].cameras) if sim.descriptions else 1)
            elif isinstance(record, Episode) and record.episode_id not in ended:
                ended.add(record.episode_id)
                if record.outcome.whole:
                    ends.append(self._spooled(record, namespace))
                    events += assembler.end(ends[-1])
                else:
                    self.notes.append(f"skipped {record.key}: {record.outcome} {record.error}".strip())
            with_frames |= {event.episode_id for event in events if isinstance(event, _End)}
        episodes = [episode for end in ends if (episode := self._usable(end, end.episode_id in with_frames))]
        if unended := len(observed - ended):
            self.notes.append(f"skipped {unended} episode(s) whose end is not in the bag")
        return sorted(episodes, key=lambda episode: (episode.description.benchmark, episode.key))

    def _with_present_name(self, key: EpisodeKey, description: Description) -> EpisodeKey:
        """A run that grows by further checkpoints may rename those that it had."""
        digest, latest = description.agents.get(key.agent, {}).get("sha256"), self._latest_description.agents
        names = [name for name, agent in latest.items() if digest and agent.get("sha256") == digest]
        return replace(key, agent=names[0]) if names and key.agent not in names else key

    def _spooled(self, episode: Episode, namespace: str) -> _End:
        # A latched description may be recorded after the first episode.
        number, offset = max(len(self._sims[namespace].descriptions) - 1, 0), self._spool.tell()
        pickle.dump(episode, self._spool)
        return _End(episode.episode_id, episode.key, episode.success, episode.steps, namespace, number, offset)

    def _usable(self, end: _End, has_frames: bool) -> BagEpisode | None:
        sim = self._sims[end.namespace]
        if not sim.descriptions:
            self.notes.append(f"skipped {end.key}: the bag has no {end.namespace}/description")
            return None
        if sim.first and sim.first.episode_id == end.episode_id and sim.first.step:
            self.notes.append(f"skipped {end.key}: the recording starts in mid-episode, at step {sim.first.step}")
            return None
        description = sim.descriptions[end.description_number]
        if end.key.task not in description.tasks:
            self.reader.damage.add(f"{end.key} is not a task of the bag's description")
            return None
        facts = end.episode_id, self._with_present_name(end.key, description), end.success, end.steps, end.namespace
        return BagEpisode(*facts, description, end.offset, has_frames)
