"""Finds the episodes in a bag, and matches observations to them by episode id and step, never by timestamp."""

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
    """Describes one complete episode in a bag. Its steps stay on disk until they are asked for."""

    episode_id: str
    key: EpisodeKey
    success: bool
    steps: int
    namespace: str
    description: Description
    offset: int  # The position of the full record in the bag's temporary file.
    has_frames: bool  # Whether the bag holds every observation of the episode, with images.


@dataclass(frozen=True, slots=True)
class _End:
    """Summarises an `Episode` message, which marks the end of an episode, while the bag is being indexed."""

    episode_id: str
    key: EpisodeKey
    success: bool
    steps: int
    namespace: str
    description_number: int  # An index into the descriptions of the sim's namespace.
    offset: int


@dataclass
class _Sim:
    """Collects what the bag holds under one sim's namespace."""

    descriptions: list[Description] = field(default_factory=list)
    first: Observation | None = None  # The sim's first observation in the bag.


class Bag:
    """Indexes the episodes in a rosbag2 recording.

    `episodes` lists the complete episodes, sorted by episode key. `notes` says what was skipped, and why.
    """

    def __init__(self, path: Path) -> None:
        self.reader = BagReader(path)
        self.notes: list[str] = []
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115  (It stays open as long as the bag.)
        self._sims: dict[str, _Sim] = {}
        self.episodes = self._index()
        self.notes += [f"{name} is cut off; reading the episodes before the cut" for name in self.reader.cut_off]
        self.notes += self.reader.damage
        if not self.episodes:
            held = [f"{topic} ({kind}): {count} messages" for (topic, kind), count in self.reader.topics.items()]
            lines = [*self.notes, "It holds:" if held else "It holds no messages.", *held]
            reason = f"{path} has no complete episode. A bag must include the sim's description and episode topics."
            raise UsageError("\n  ".join([reason, *lines]))

    def load(self, stored: BagEpisode) -> Episode:
        """Load the full record of an episode, with its actions, rewards and observation hashes."""
        self._spool.seek(stored.offset)
        episode: Episode = pickle.load(self._spool)  # Safe, because this process wrote the file in `_spooled`.
        return episode

    def observations(self, episodes: Iterable[BagEpisode]) -> Iterator[tuple[BagEpisode, Observation]]:
        """Yield each recorded observation of the given episodes, together with its episode.

        The episodes must have their frames in the bag. Each episode's steps come in order, but episodes from different
        sims are interleaved.
        """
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
        """Yield each message's sim namespace and decoded record. Undecodable messages are noted as damage."""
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
                if record.outcome.is_complete:
                    ends.append(self._spooled(record, namespace))
                    events += assembler.end(ends[-1])
                else:
                    self.notes.append(f"skipped {record.key}: {record.outcome} {record.error}".strip())
            with_frames |= {event.episode_id for event in events if isinstance(event, _End)}
        episodes = [episode for end in ends if (episode := self._usable(end, end.episode_id in with_frames))]
        if unended := len(observed - ended):
            self.notes.append(f"skipped {unended} episode(s) whose end is not in the bag")
        return sorted(episodes, key=lambda episode: (episode.description.benchmark, episode.key))

    def _with_current_name(self, key: EpisodeKey, description: Description) -> EpisodeKey:
        """Return a copy of the episode key in which the agent has the most recent name that the bag gives it.

        A resume that adds checkpoints may rename the checkpoints that the run already had.
        """
        digest, latest = description.agents.get(key.agent, {}).get("sha256"), self._latest_description.agents
        names = [name for name, agent in latest.items() if digest and agent.get("sha256") == digest]
        return replace(key, agent=names[0]) if names and key.agent not in names else key

    def _spooled(self, episode: Episode, namespace: str) -> _End:
        """Write an episode to the temporary file, and return a summary that holds its offset."""
        # A latched description may be recorded after the first episode.
        number, offset = max(len(self._sims[namespace].descriptions) - 1, 0), self._spool.tell()
        pickle.dump(episode, self._spool)
        return _End(episode.episode_id, episode.key, episode.success, episode.steps, namespace, number, offset)

    def _usable(self, end: _End, has_frames: bool) -> BagEpisode | None:
        """Return the episode if it can be replayed. Otherwise note the reason and return None."""
        sim = self._sims[end.namespace]
        if not sim.descriptions:
            self.notes.append(f"skipped {end.key}: the bag has no {end.namespace}/description")
            return None
        if sim.first and sim.first.episode_id == end.episode_id and sim.first.step:
            self.notes.append(f"skipped {end.key}: the recording starts in mid-episode, at step {sim.first.step}")
            return None
        description = sim.descriptions[end.description_number]
        if end.key.task not in description.tasks:
            self.reader.damage.add(f"the task of {end.key} is not listed in the bag's sim description")
            return None
        facts = end.episode_id, self._with_current_name(end.key, description), end.success, end.steps, end.namespace
        return BagEpisode(*facts, description, end.offset, has_frames)
