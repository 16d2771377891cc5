"""Collects the steps of a running episode into an `Episode`."""

import numpy as np

from ...core.episode.records import HELD, Episode, EpisodeKey, EpisodeStats, Floats, Outcome, TimeStep, no_floats


class EpisodeLog:
    """Records the actions, rewards and hashes of a running episode. Only the latest observation is kept in full."""

    def __init__(self, episode_id: str, key: EpisodeKey, first: TimeStep) -> None:
        self.episode_id, self.key = episode_id, key
        self.time_step, self.first_vectors = first, first.vectors
        self.stats = EpisodeStats(rendered_steps=int(bool(first.images)))
        self.inference_ms: dict[int, float] = {}  # The wall time of each inference, by the step that it answered.
        self.queued_ms: dict[int, float] = {}  # The part of that time which the agent spent on other sims.
        self._actions: list[Floats] = []
        self._inferred_at: list[int] = []
        self._rewards: list[float] = []
        self._successes: list[bool] = []
        self.caveats: dict[str, None] = {}  # An ordered set.
        self._digests = [first.digest()]

    @property
    def step(self) -> int:
        """Return the number of actions that have been applied so far."""
        return len(self._actions)

    @property
    def last_action(self) -> Floats | None:
        """Return the most recently applied action, of shape (width,), or None at step 0."""
        return self._actions[-1] if self._actions else None

    @property
    def has_succeeded(self) -> bool:
        """Return whether `is_success` has been true at any step so far."""
        return any(self._successes)

    @property
    def agent_actions(self) -> list[Floats]:
        """Return the actions that came from the agent, without those that the sim inserted to hold the robot still."""
        return [action for action, step in zip(self._actions, self._inferred_at, strict=True) if step != HELD]

    @property
    def silences(self) -> list[int]:
        """Return, for each of the agent's actions, how many steps without a new action came directly before it.

        One more entry at the end counts the steps since the agent's last action.
        """
        acted = np.flatnonzero(np.array(self._inferred_at) != HELD)
        return [int(steps) - 1 for steps in np.diff([-1, *acted, self.step])]

    def add(self, action: Floats, inferred_at: int, time_step: TimeStep) -> None:
        """Record one step: its action, of shape (width,), and the time step that resulted.

        `inferred_at` is the step at which the action was inferred, or HELD if the robot had no new action.
        """
        self.time_step = time_step
        if time_step.images:
            self.stats.rendered_steps += 1
        if inferred_at == HELD:
            self.stats.held_steps += 1
        self._actions.append(action)
        self._inferred_at.append(inferred_at)
        self._rewards.append(time_step.reward)
        self._successes.append(time_step.is_success)
        self._digests.append(time_step.digest())

    def episode(self, outcome: Outcome, error: str) -> Episode:
        """Return the steps so far as a finished `Episode` with this outcome and error message."""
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
