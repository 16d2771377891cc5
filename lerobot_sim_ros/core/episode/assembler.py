"""Puts episodes together from a sim's messages, for the recorder, the bag writer and the bag reader."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from .records import EpisodeKey, Observation


class EpisodeEnd(Protocol):
    """An `Episode`, or as much of one as the caller wants kept until its steps are in."""

    @property
    def episode_id(self) -> str:
        """As in its observations."""

    @property
    def steps(self) -> int:
        """The number of actions, which is one fewer than that of observations."""


@dataclass(frozen=True)
class Lost:
    """An episode that can no longer arrive whole: a step is missing, or came without its images."""

    episode_id: str
    key: EpisodeKey
    step: int  # of the observation that showed it


class EpisodeAssembler[End: EpisodeEnd]:
    """Observations come with repeats and gaps, and in no common order with the episodes' ends.

    What comes out for each episode is its observations, once each and from step 0, and then either its end or `Lost`.
    """

    def __init__(self, remembered: int | None = 256) -> None:
        """`remembered` limits how many episodes are kept track of. None suits input that has an end, such as a bag."""
        self._remembered = remembered
        self._next_steps: dict[str, int] = {}
        self._ends: dict[str, End] = {}
        self._closed: dict[str, None] = {}

    @property
    def waiting_ends(self) -> list[End]:
        """The ends whose observations have not all come."""
        return list(self._ends.values())

    def observe(self, observation: Observation, cameras: int) -> Iterator[Observation | End | Lost]:
        """Take one message of `observation`. `cameras` is the number of images that a step must have."""
        episode_id = observation.episode_id
        expected = self._next_steps.get(episode_id, 0)
        if episode_id in self._closed or observation.step < expected:
            return
        if observation.step > expected or len(observation.time_step.images) < cameras:
            self.close(episode_id)
            yield Lost(episode_id, observation.key, observation.step)
            return
        self._next_steps[episode_id] = expected + 1
        self._forget_oldest()
        yield observation
        yield from self._end_if_complete(episode_id)

    def end(self, end: End) -> Iterator[End]:
        """Take one message of `episode`."""
        if end.episode_id not in self._closed:
            self._ends.setdefault(end.episode_id, end)
            self._forget_oldest()
            yield from self._end_if_complete(end.episode_id)

    def close(self, episode_id: str) -> None:
        """Ignore whatever else comes of this episode."""
        self._next_steps.pop(episode_id, None)
        self._ends.pop(episode_id, None)
        self._closed[episode_id] = None
        self._forget_oldest()

    def _end_if_complete(self, episode_id: str) -> Iterator[End]:
        end = self._ends.get(episode_id)
        if end is not None and self._next_steps.get(episode_id) == end.steps + 1:
            self.close(episode_id)
            yield end

    def _forget_oldest(self) -> None:
        for table in (self._next_steps, self._ends, self._closed):
            if self._remembered and len(table) > self._remembered:
                del table[next(iter(table))]
