"""Collects the steps of a running episode into an `Episode`."""

import numpy as np

from ...core.episode.records import HELD, Episode, EpisodeKey, EpisodeStats, Floats, Outcome, TimeStep, no_floats


class EpisodeLog:
    """Keeps the latest `TimeStep` whole, and of the earlier ones only what an `Episode` holds."""

    def __init__(self, episode_id: str, key: EpisodeKey, first: TimeStep) -> None:
        self.episode_id, self.key = episode_id, key
        self.time_step, self.first_vectors = first, first.vectors
        self.stats = EpisodeStats(rendered_steps=int(bool(first.images)))
        self.inference_ms: dict[int, float] = {}  # by the step that was answered
        self.queued_ms: dict[int, float] = {}  # how much of that the agent spent on other sims
        self._actions: list[Floats] = []
        self._inferred_at: list[int] = []
        self._rewards: list[float] = []
        self._successes: list[bool] = []
        self.caveats: dict[str, None] = {}  # in their order
        self._digests = [first.digest()]

    @property
    def step(self) -> int:
        """The number of actions applied so far."""
        return len(self._actions)

    @property
    def last_action(self) -> Floats | None:
        """Of shape (width,). None at step 0."""
        return self._actions[-1] if self._actions else None

    @property
    def has_succeeded(self) -> bool:
        """At any step so far."""
        return any(self._successes)

    @property
    def agents_actions(self) -> list[Floats]:
        """Those that were not held."""
        return [action for action, step in zip(self._actions, self._inferred_at, strict=True) if step != HELD]

    @property
    def silences(self) -> list[int]:
        """The number of held steps before each action of the agent, and at last the number since its latest."""
        acted = np.flatnonzero(np.array(self._inferred_at) != HELD)
        return [int(steps) - 1 for steps in np.diff([-1, *acted, self.step])]

    def add(self, action: Floats, inferred_at: int, time_step: TimeStep) -> None:
        """Note an action, of shape (width,), the step that it was inferred at or HELD, and what it led to."""
        self.time_step = time_step
        self.stats.rendered_steps += bool(time_step.images)
        self.stats.held_steps += inferred_at == HELD
        self._actions.append(action)
        self._inferred_at.append(inferred_at)
        self._rewards.append(time_step.reward)
        self._successes.append(time_step.is_success)
        self._digests.append(time_step.digest())

    def episode(self, outcome: Outcome, error: str) -> Episode:
        """The steps so far, as an episode that ended in this way."""
        inference_ms = [max(0.0, ms - self.queued_ms.get(step, 0.0)) for step, ms in self.inference_ms.items()]
        return Episode(
            self.episode_id,
            self.key,
            outcome,
            self.time_step.task,
            error,
            actions=np.concatenate([no_floats(), *self._actions]),
            rewards=np.array(self._rewards, np.float32),
            successes=np.array(self._successes, np.bool_),
            digests=np.array(self._digests, np.uint64),
            metrics=self.time_step.metrics,
            inference_ms=np.array(inference_ms, np.float32),
            stats=self.stats,
            caveats=tuple(self.caveats),
            inferred_at=np.array(self._inferred_at, np.int32),
        )
