"""Turns a stream of observations and episode ends, with repeats and gaps, into saved episodes."""

import time
from collections.abc import Callable

from ..records import Description, Episode, EpisodeKey, Observation, Outcome, Settled
from .episode_writer import EpisodeWriter
from .layout import DatasetOptions, short_hash

REMEMBERED = 256  # episodes


class Intake:
    def __init__(
        self,
        options: DatasetOptions,
        description: Description,
        by_key: bool,
        on_settled: Callable[[str, EpisodeKey, Settled], None],
    ) -> None:
        """`by_key`: one episode for each key, in key order. Otherwise every episode, in order of arrival."""
        self.description = description
        self._options, self._by_key, self._on_settled = options, by_key, on_settled
        self._writer: EpisodeWriter | None = None
        self._ends: dict[str, Episode] = {}  # topics are not ordered, so an end may precede its last steps
        self._settled: dict[str, None] = {}

    def observe(self, observation: Observation) -> None:
        latest = self._writer.latest if self._writer else None
        if latest and latest.episode_id != observation.episode_id:
            self._settle(latest, Settled.LOST)
            latest = None
        expected = latest.step + 1 if latest else 0
        if observation.episode_id in self._settled or observation.step < expected:
            return
        if observation.step > expected or len(observation.frame.images) != len(self.description.cameras):
            self._settle(observation, Settled.LOST)
            return
        self._writer = self._writer or EpisodeWriter(self._options, self.description)
        self._writer.add(observation)
        self._conclude()

    def end(self, episode: Episode) -> None:
        if episode.episode_id not in self._settled:
            self._ends[episode.episode_id] = episode
            self._conclude()
            if len(self._ends) > REMEMBERED:
                del self._ends[next(iter(self._ends))]

    def close(self) -> None:
        if self._writer and self._writer.latest:
            self._settle(self._writer.latest, Settled.LOST)
        for episode in list(self._ends.values()):
            if episode.outcome.whole:
                self._on_settled(episode.episode_id, episode.key, Settled.LOST)

    def _conclude(self) -> None:
        writer = self._writer
        if writer is None or (last := writer.latest) is None:
            return
        end = self._ends.get(last.episode_id)
        if end and (not end.outcome.whole or end.steps == last.step):
            outcome = end.outcome
        elif last.frame.done and not self._by_key:
            # Playback may lose the end, and nobody sends it again. A run's sim may yet end it with an error.
            outcome = Outcome.TERMINATED if last.frame.terminated else Outcome.TRUNCATED
        else:
            return
        if not outcome.whole or not last.step or (self._options.only_successes and not writer.success):
            self._settle(last, Settled.SKIPPED)
            return
        if self._by_key:
            writer.save(outcome)
        else:
            writer.save(outcome, short_hash(last.episode_id), [time.time_ns()])
        self._writer = None
        self._settle(last, Settled.SAVED)

    def _settle(self, observation: Observation, how: Settled) -> None:
        if self._writer:
            self._writer.abandon()
            self._writer = None
        self._ends.pop(observation.episode_id, None)
        self._settled[observation.episode_id] = None
        if len(self._settled) > REMEMBERED:
            del self._settled[next(iter(self._settled))]
        self._on_settled(observation.episode_id, observation.key, how)
