"""The episodes in a bag, paired with their observations by episode id and step, never by time."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import UsageError
from ..records import MESSAGE_FORMAT, Description, Episode, EpisodeKey, Observation
from .storage import RawMessage, Storage

type Decoder = Callable[[RawMessage], object]


@dataclass(frozen=True, slots=True)
class Item:
    """A whole episode of a bag. Its steps stay on disk."""

    episode_id: str
    key: EpisodeKey
    success: bool
    steps: int
    namespace: str
    description: Description
    offset: int
    has_frames: bool  # the bag holds each of its observations, with images


@dataclass
class _Sim:
    descriptions: list[Description] = field(default_factory=list)
    frames: dict[str, int] = field(default_factory=dict)  # episode id -> observations from step 0 with no gap
    joined_late: Observation | None = None


class Bag:
    def __init__(self, path: Path, decode: Decoder) -> None:
        self.storage, self._decode = Storage(path), decode
        self.notes: list[str] = []
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115  (lives as long as the bag)
        self.items = self._index()
        self.notes += [f"{name} is cut off; reading the episodes before the cut" for name in self.storage.cut_off]
        self.notes += self.storage.damage
        if not self.items:
            held = [f"{topic} ({kind}): {count} messages" for (topic, kind), count in self.storage.topics.items()]
            lines = [*self.notes, "It holds:" if held else "It holds no messages.", *held]
            reason = f"{path} has no whole episode. That takes a sim's description and episode topics."
            raise UsageError("\n  ".join([reason, *lines]))

    def episode(self, item: Item) -> Episode:
        self._spool.seek(item.offset)
        episode: Episode = pickle.load(self._spool)  # written by _index, in this process
        return episode

    def observations(self, items: Iterable[Item]) -> Iterator[tuple[Item, Observation]]:
        """The stored steps of items that have frames, in order within each. Several sims' are interleaved."""
        wanted = {item.episode_id: item for item in items}
        next_steps = dict.fromkeys(wanted, 0)
        for _, record in self._records() if wanted else ():
            if isinstance(record, Observation) and next_steps.get(record.episode_id) == record.step:
                item = wanted[record.episode_id]
                if _is_filled(record, item.description):
                    next_steps[record.episode_id] += 1
                    yield item, record

    def _records(self) -> Iterator[tuple[str, object]]:
        for message in self.storage.messages():
            try:
                record = self._decode(message)
            except (RuntimeError, ValueError, TypeError, MemoryError) as error:
                self.storage.damage.add(f"a message on {message.topic} cannot be decoded ({error})")
                continue
            yield message.topic.rpartition("/")[0], record

    def _index(self) -> list[Item]:
        sims: dict[str, _Sim] = {}
        ends: dict[str, tuple[str, int, int, EpisodeKey, bool, int]] = {}
        ended: set[str] = set()
        for namespace, record in self._records():
            sim = sims.setdefault(namespace, _Sim())
            if isinstance(record, Description):
                if record.format_version > MESSAGE_FORMAT:
                    raise UsageError(f"The bag has format {record.format_version}. Upgrade lerobot_sim_ros to read it.")
                sim.descriptions.append(record)
            elif isinstance(record, Observation):
                if not sim.frames and record.step:
                    sim.joined_late = record
                count = sim.frames.setdefault(record.episode_id, 0)
                if record.step == count and _is_filled(record, sim.descriptions[-1] if sim.descriptions else None):
                    sim.frames[record.episode_id] += 1
            elif isinstance(record, Episode) and record.episode_id not in ended:
                ended.add(record.episode_id)
                if not record.outcome.whole:
                    self.notes.append(f"skipped {record.key}: {record.outcome} {record.error}".strip())
                    continue
                # A latched description may be recorded after the first episode.
                place = namespace, max(len(sim.descriptions) - 1, 0), self._spool.tell()
                ends[record.episode_id] = (*place, record.key, record.success, record.steps)
                pickle.dump(record, self._spool)

        items = []
        for episode_id, (namespace, number, offset, key, success, steps) in ends.items():
            sim = sims[namespace]
            if not sim.descriptions:
                self.notes.append(f"skipped {key}: the bag has no {namespace}/description")
            elif sim.joined_late and sim.joined_late.episode_id == episode_id:
                self.notes.append(f"skipped {key}: the recording starts in mid-episode, at step {sim.joined_late.step}")
            elif key.task not in sim.descriptions[number].tasks:
                self.storage.damage.add(f"{key} is not a task of the bag's description")
            else:
                has_frames = sim.frames.get(episode_id) == steps + 1
                items.append(
                    Item(episode_id, key, success, steps, namespace, sim.descriptions[number], offset, has_frames)
                )
        if unended := sum(len(sim.frames.keys() - ended) for sim in sims.values()):
            self.notes.append(f"skipped {unended} episode(s) whose end is not in the bag")
        return sorted(items, key=lambda item: (item.description.benchmark, item.key))


def _is_filled(observation: Observation, description: Description | None) -> bool:
    return bool(observation.frame.images) or (description is not None and not description.cameras)
