"""Reassembles episodes from the messages that a sim publishes, for the recorder, the bag writer and the bag reader."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from .records import EpisodeKey, Observation


class EpisodeEnd(Protocol):
    """Defines what the assembler needs from the message that ends an episode: its id and its number of steps.

    An `Episode` fits this protocol, and so does a smaller summary of an `Episode`.
    """

    @property
    def episode_id(self) -> str:
        """Return the id of the episode, which its observations also carry."""

    @property
    def steps(self) -> int:
        """Return the number of actions in the episode, which is one less than the number of observations."""


@dataclass(frozen=True)
class Lost:
    """Reports an episode that can no longer be completed, because a step is missing or arrived without its images."""

    episode_id: str
    key: EpisodeKey
    step: int  # The step of the observation that revealed the loss.


class EpisodeAssembler[End: EpisodeEnd]:
    """Puts the observations and the end message of each episode in order, and detects missing steps.

    Observations may arrive with duplicates and gaps, and before or after their episode's end message. For each episode,
    the output is every observation once, starting at step 0, and then either the end message or a `Lost`.
    """

    def __init__(self, remembered: int | None = 256) -> None:
        """Track at most `remembered` episodes. Pass None for no limit, which suits finite input such as a bag."""
        self._remembered = remembered
        self._next_steps: dict[str, int] = {}
        self._ends: dict[str, End] = {}
        self._closed: dict[str, None] = {}

    @property
    def waiting_ends(self) -> list[End]:
        """Return the end messages of the episodes whose observations have not all arrived yet."""
        return list(self._ends.values())

    def observe(self, observation: Observation, cameras: int) -> Iterator[Observation | End | Lost]:
        """Process one observation, and yield it if it is the next step of its episode.

        Yield a `Lost` instead if a step was skipped, or if the observation has fewer than `cameras` images. If the
        observation completes the episode, yield the episode's end message after it.
        """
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
        """Store an episode's end message, and yield it if all of the episode's observations have already arrived."""
        if end.episode_id not in self._closed:
            self._ends.setdefault(end.episode_id, end)
            self._forget_oldest()
            yield from self._end_if_complete(end.episode_id)

    def close(self, episode_id: str) -> None:
        """Stop tracking an episode, and ignore any further messages that belong to it."""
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
