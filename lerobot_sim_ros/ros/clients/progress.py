"""A recorder's reports to its sim."""

import threading
from dataclasses import replace
from typing import Self

from ...core.episode.records import Observation, Progress, Settled
from ..convert import progress_message
from ..node import HEARTBEAT_S, PROGRESS, RosNode

REPORT_EVERY = 4  # steps; well within the sim's window


class ProgressReporter:
    """The heartbeat has a thread of its own, so that a long write is not taken for a death."""

    def __init__(self, node: RosNode, name: str, namespace: str = "") -> None:
        self._publisher = node.publisher(PROGRESS, namespace)
        self._progress = Progress(name, node.instance_id)
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True)

    def start(self) -> Self:
        """Say from now on that this recorder is ready."""
        self._thread.start()
        return self

    def took_in(self, observation: Observation) -> None:
        """Let the sim step on past this observation."""
        if observation.episode_id != self._progress.episode_id or observation.step > self._progress.step:
            self._progress = replace(self._progress, episode_id=observation.episode_id, step=observation.step)
            if observation.step % REPORT_EVERY == 0:
                self._publish()

    def settled(self, episode_id: str, how: Settled) -> None:
        """Say what became of an episode. A job waits for that before it counts one."""
        self._progress = replace(self._progress, settled_episode_id=episode_id, settled_as=str(how))
        self._publish()

    def close(self) -> None:
        """Stop the heartbeat."""
        self._closed.set()
        self._thread.join()

    def _publish(self) -> None:
        with self._lock:  # or an older report could overtake a newer one
            self._publisher.publish(progress_message(self._progress))

    def _beat(self) -> None:
        self._publish()
        while not self._closed.wait(HEARTBEAT_S):
            self._publish()
