"""Publishes a recorder's progress, so that the sim does not run too far ahead of it."""

import threading
from dataclasses import replace
from typing import Self

from ...core.episode.records import Observation, Progress, Settled
from ..convert import progress_message
from ..node import HEARTBEAT_S, PROGRESS, RosNode

REPORT_EVERY = 4  # This number of steps is well below the number by which the sim may run ahead.


class ProgressReporter:
    """Tells a sim which steps a recorder has received and which episodes it has saved.

    The report is also repeated regularly, as a heartbeat. A separate thread does that, so that a long write to disk is
    not mistaken for a crash.
    """

    def __init__(self, node: RosNode, name: str, namespace: str = "") -> None:
        self._publisher = node.publisher(PROGRESS, namespace)
        self._progress = Progress(name, node.instance_id)
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True)

    def start(self) -> Self:
        """Start the heartbeat, which tells the sim that this recorder is ready."""
        self._thread.start()
        return self

    def acknowledge(self, observation: Observation) -> None:
        """Acknowledge an observation, so that the sim may keep stepping."""
        if observation.episode_id != self._progress.episode_id or observation.step > self._progress.step:
            self._progress = replace(self._progress, episode_id=observation.episode_id, step=observation.step)
            if observation.step % REPORT_EVERY == 0:
                self._publish()

    def settled(self, episode_id: str, how: Settled) -> None:
        """Tell the sim whether the recorder saved, skipped or lost an episode.

        An evaluation or a recording counts the episode only after this report.
        """
        self._progress = replace(self._progress, settled_episode_id=episode_id, settled_as=str(how))
        self._publish()

    def close(self) -> None:
        """Stop the recorder's heartbeat, and wait for its thread to end."""
        self._closed.set()
        self._thread.join()

    def _publish(self) -> None:
        with self._lock:  # Without the lock, an older report could overtake a newer one.
            self._publisher.publish(progress_message(self._progress))

    def _beat(self) -> None:
        self._publish()
        while not self._closed.wait(HEARTBEAT_S):
            self._publish()
