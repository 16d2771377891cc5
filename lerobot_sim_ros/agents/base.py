"""What an agent is, and the agents that need no model."""

import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, override

import numpy as np
from numpy.typing import ArrayLike

from ..core.episode.conventions import hold_action
from ..core.episode.description import Description
from ..core.episode.records import PRIVILEGED, EpisodeKey, Floats, Observation, Outcome


@dataclass(frozen=True)
class Decision:
    """An agent's answer to one observation."""

    actions: Floats  # steps x width
    new_inference: bool = True
    ends_as: Outcome | None = None  # a person asks to end the episode instead


class Agent(Protocol):
    """Who drives one sim. `needs_images` says whether the observations that it answers must have frames."""

    needs_images: bool

    def reset(self, key: EpisodeKey) -> None:
        """Forget the last episode. The same key must lead to the same actions."""

    def act(self, observation: Observation) -> Decision:
        """One or more actions, to be applied one a step."""


class BatchAgent(Protocol):
    """Who drives the sims of one batch, each in its row. None stands for a row that has no running episode."""

    needs_images: bool

    def reset(self, keys: Sequence[EpisodeKey | None]) -> None:
        """Forget the last batch. A key must lead to the same actions, whatever the other rows hold."""

    def act(self, observations: Sequence[Observation | None]) -> Sequence[Decision]:
        """A decision for each row. The observations are all of the same step."""

    def waiting_for(self, may_block: bool) -> str:
        """What it lacks to start an episode, for the user; empty if nothing. If it `may_block`, it tries to get it."""
        return ""

    def close(self) -> None:
        """End any process that computes for it, or its connection to one."""
        return


class OneRow(BatchAgent):
    """An `Agent` as a batch of one."""

    def __init__(self, agent: Agent) -> None:
        self._agent, self.needs_images = agent, agent.needs_images

    @override
    def reset(self, keys: Sequence[EpisodeKey | None]) -> None:
        (key,) = filter(None, keys)
        self._agent.reset(key)

    @override
    def act(self, observations: Sequence[Observation | None]) -> Sequence[Decision]:
        (observation,) = filter(None, observations)
        return [self._agent.act(observation)]


class RandomAgent(Agent):
    """Uniform within the action's bounds. Where a server hides them: within 1 of holding still."""

    needs_images = False

    def __init__(self, description: Description) -> None:
        self._description = description
        self._bounds = np.array([description.action_low, description.action_high])

    @override
    def reset(self, key: EpisodeKey) -> None:
        # Not the bare seed: the simulator draws its start state from that very stream.
        self._random = np.random.default_rng([key.seed, 1])

    @override
    def act(self, observation: Observation) -> Decision:
        low, high = self._bounds
        if not np.isfinite(self._bounds).all():
            still = hold_action(self._description, None, observation.time_step)
            low, high = np.where(np.isfinite(self._bounds), self._bounds, [still - 1, still + 1])
        return Decision(np.array([self._random.uniform(low, high)], np.float32))


class ExpertAgent(Agent):
    """A benchmark's scripted expert. `factory` is MODULE:FUNCTION, from a key to a function of the privileged state."""

    needs_images = False

    def __init__(self, factory: str) -> None:
        self._make: Callable[[EpisodeKey], Callable[[Floats], ArrayLike]] = pkgutil.resolve_name(factory)

    @override
    def reset(self, key: EpisodeKey) -> None:
        self._expert = self._make(key)

    @override
    def act(self, observation: Observation) -> Decision:
        return Decision(np.asarray(self._expert(observation.time_step.vectors[PRIVILEGED]), np.float32)[None])
