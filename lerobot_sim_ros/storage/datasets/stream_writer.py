"""Saves the episodes that a running sim publishes, each as a small dataset that is merged later."""

import time
from collections.abc import Callable, Iterable

from ...core.episode.assembler import EpisodeAssembler, Lost
from ...core.episode.description import Description
from ...core.episode.records import Episode, EpisodeKey, Observation, Outcome, Settled
from ...core.run.spec import DatasetSpec
from .episode_writer import EpisodeWriter
from .layout import short_hash


class StreamWriter:
    """Saves episodes from a stream of sim messages, one episode at a time.

    It calls `on_settled` with each episode's id, its episode key, and whether it was saved, skipped or lost.
    """

    def __init__(
        self,
        dataset: DatasetSpec,
        description: Description,
        by_key: bool,
        on_settled: Callable[[str, EpisodeKey, Settled], None],
    ) -> None:
        """Set up the writer. By default, it saves every episode, in order of arrival.

        With `by_key`, it saves only one episode for each episode key, and the dataset is ordered by episode index and
        task.
        """
        self.description = description
        self._dataset, self._by_key, self._on_settled = dataset, by_key, on_settled
        self._assembler = EpisodeAssembler[Episode]()
        self._writer: EpisodeWriter | None = None

    def observe(self, observation: Observation) -> None:
        """Handle a message from the `observation` topic. Messages may be repeated or missing."""
        self._handle(self._assembler.observe(observation, len(self.description.cameras)))
        # Bag playback may lose the `episode` message and never resends it, so the last step ends the episode. A run
        # (`by_key`) waits for that message, because its sim may still end the episode with an error.
        last = self._writer.latest if self._writer else None
        if last and last.time_step.done and not self._by_key:
            self._finish(Outcome.TERMINATED if last.time_step.terminated else Outcome.TRUNCATED)

    def end(self, episode: Episode) -> None:
        """Handle a message from the `episode` topic, which marks the end of an episode."""
        self._handle(self._assembler.end(episode))

    def close(self) -> None:
        """Discard every episode that has not arrived completely, and report it as lost."""
        self._settle_open_episode(Settled.LOST)
        for episode in self._assembler.waiting_ends:
            if episode.outcome.is_complete:
                self._on_settled(episode.episode_id, episode.key, Settled.LOST)

    def _handle(self, events: Iterable[Observation | Episode | Lost]) -> None:
        for event in events:
            if self._writer and self._writer.latest and self._writer.latest.episode_id != event.episode_id:
                self._settle_open_episode(Settled.LOST)
            if isinstance(event, Observation):
                self._writer = self._writer or EpisodeWriter(self._dataset, self.description)
                self._writer.add(event)
            elif isinstance(event, Episode):
                self._finish(event.outcome)
            elif self._writer:
                self._settle_open_episode(Settled.LOST)
            else:
                self._on_settled(event.episode_id, event.key, Settled.LOST)

    def _finish(self, outcome: Outcome) -> None:
        writer = self._writer
        assert writer is not None and writer.latest is not None
        if not outcome.is_complete or not writer.latest.step or (self._dataset.only_successes and not writer.success):
            self._settle_open_episode(Settled.SKIPPED)
            return
        if self._by_key:
            writer.save(outcome)
        else:
            writer.save(outcome, short_hash(writer.latest.episode_id), [time.time_ns()])
        self._settle_open_episode(Settled.SAVED)

    def _settle_open_episode(self, how: Settled) -> None:
        writer, self._writer = self._writer, None
        if writer is None or writer.latest is None:
            return
        if how is not Settled.SAVED:
            writer.abandon()
        self._assembler.close(writer.latest.episode_id)
        self._on_settled(writer.latest.episode_id, writer.latest.key, how)
