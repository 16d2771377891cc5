"""Defines the agent interfaces, and implements the agents that need no model."""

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
    """Holds the actions that an agent returns for one observation."""

    actions: Floats  # Shape (steps, width).
    new_inference: bool = True
    ends_as: Outcome | None = None  # Set if a person asks to end the episode instead of acting.


class Agent(Protocol):
    """Chooses the actions for one sim. `needs_images` says whether its observations must include camera frames."""

    needs_images: bool

    def reset(self, key: EpisodeKey) -> None:
        """Prepare for a new episode, and forget the previous one. The same episode key must give the same actions."""

    def act(self, observation: Observation) -> Decision:
        """Return one or more actions for the observation. The sim applies one action in each step."""


class BatchAgent(Protocol):
    """Chooses the actions for a batch of sims at once.

    Each sim has a fixed position in the batch, called its row. A row without a running episode is passed as None.
    """

    needs_images: bool

    def reset(self, keys: Sequence[EpisodeKey | None]) -> None:
        """Prepare for a new batch of episodes, and forget the previous batch.

        The same episode key must give the same actions, whatever other episodes are in the batch.
        """

    def act(self, observations: Sequence[Observation | None]) -> Sequence[Decision]:
        """Return the actions for each sim in the batch. All observations are from the same step."""

    def waiting_for(self, may_block: bool) -> str:
        """Return a message for the user that says what the agent is waiting for, or "" if an episode can start.

        If `may_block` is set, first try to get what is missing, such as a connection to a server.
        """
        return ""

    def close(self) -> None:
        """Stop any process that computes for this agent, or close the connection to that process."""
        return


class OneRow(BatchAgent):
    """Wraps an agent for a single sim, so that it can be used as a `BatchAgent` with a batch size of 1."""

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
    """Samples actions uniformly within the action bounds.

    An env server may report no bounds. A missing bound is then set to the action that keeps the robot still, plus or
    minus 1.
    """

    needs_images = False

    def __init__(self, description: Description) -> None:
        self._description = description
        self._bounds = np.array([description.action_low, description.action_high])

    @override
    def reset(self, key: EpisodeKey) -> None:
        # Do not use the seed alone, because the simulator samples its start state from that same random stream.
        self._random = np.random.default_rng([key.seed, 1])

    @override
    def act(self, observation: Observation) -> Decision:
        low, high = self._bounds
        if not np.isfinite(self._bounds).all():
            still = hold_action(self._description, None, observation.time_step)
            low, high = np.where(np.isfinite(self._bounds), self._bounds, [still - 1, still + 1])
        return Decision(np.array([self._random.uniform(low, high)], np.float32))


class ExpertAgent(Agent):
    """Runs a benchmark's scripted expert, which reads simulator state that a policy cannot see.

    `factory` names a function as MODULE:FUNCTION. It is called with the key of each new episode, and returns the expert
    for that episode. The expert is a function that takes the simulator state and returns an action.
    """

    needs_images = False

    def __init__(self, factory: str) -> None:
        self._make: Callable[[EpisodeKey], Callable[[Floats], ArrayLike]] = pkgutil.resolve_name(factory)

    @override
    def reset(self, key: EpisodeKey) -> None:
        self._expert = self._make(key)

    @override
    def act(self, observation: Observation) -> Decision:
        return Decision(np.asarray(self._expert(observation.time_step.vectors[PRIVILEGED]), np.float32)[None])
