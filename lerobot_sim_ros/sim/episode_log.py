"""Collects the steps of a running episode into an `Episode`."""

import numpy as np

from ..records import Effort, Episode, EpisodeKey, Floats, Frame, Outcome, no_floats


class EpisodeLog:
    def __init__(self, episode_id: str, key: EpisodeKey, first: Frame) -> None:
        self.episode_id, self.key = episode_id, key
        self.frame = first
        self.effort = Effort(rendered_steps=int(bool(first.images)))
        self.inference_ms: dict[int, float] = {}  # by the step that was answered
        self.queued_ms: dict[int, float] = {}  # how much of that the agent spent on other sims
        self._actions: list[Floats] = []
        self._rewards: list[float] = []
        self._successes: list[bool] = []
        self._digests = [first.digest()]

    @property
    def step(self) -> int:
        return len(self._actions)

    @property
    def last_action(self) -> Floats | None:
        return self._actions[-1] if self._actions else None

    def add(self, action: Floats, frame: Frame) -> None:
        self.frame = frame
        self.effort.rendered_steps += bool(frame.images)
        self._actions.append(action)
        self._rewards.append(frame.reward)
        self._successes.append(frame.is_success)
        self._digests.append(frame.digest())

    def episode(self, outcome: Outcome, error: str) -> Episode:
        inference_ms = [max(0.0, ms - self.queued_ms.get(step, 0.0)) for step, ms in self.inference_ms.items()]
        return Episode(
            self.episode_id,
            self.key,
            outcome,
            self.frame.task,
            error,
            actions=np.concatenate([no_floats(), *self._actions]),
            rewards=np.array(self._rewards, np.float32),
            successes=np.array(self._successes, np.bool_),
            digests=np.array(self._digests, np.uint64),
            metrics=self.frame.metrics,
            inference_ms=np.array(inference_ms, np.float32),
            effort=self.effort,
        )
