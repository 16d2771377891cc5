"""What an agent is, and the agents that need no model."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from ..conventions import hold_action
from ..records import PRIVILEGED, Description, EpisodeKey, Floats, Observation, Outcome


@dataclass(frozen=True)
class AgentSpec:
    """Who drives, as plain data."""

    kind: str  # checkpoint, expert, random, teleop or external
    options: dict[str, Any] = field(default_factory=dict)  # see the class of that kind


@dataclass(frozen=True)
class Decision:
    actions: Floats  # steps x width
    new_inference: bool = True
    ends_as: Outcome | None = None  # a person asks to end the episode instead


class Agent(Protocol):
    needs_images: bool

    def reset(self, key: EpisodeKey) -> None: ...

    def act(self, observation: Observation) -> Decision: ...


class RandomAgent:
    """Uniform within the action's bounds. Where a server hides them: within 1 of holding still."""

    needs_images = False

    def __init__(self, description: Description) -> None:
        self._description = description
        self._bounds = np.array([description.action_low, description.action_high])

    def reset(self, key: EpisodeKey) -> None:
        # Not the bare seed: the simulator draws its start state from that very stream.
        self._random = np.random.default_rng([key.seed, 1])

    def act(self, observation: Observation) -> Decision:
        low, high = self._bounds
        if not np.isfinite(self._bounds).all():
            still = hold_action(self._description, None, observation.frame)
            low, high = np.where(np.isfinite(self._bounds), self._bounds, [still - 1, still + 1])
        return Decision(np.array([self._random.uniform(low, high)], np.float32))


class ExpertAgent:
    """A benchmark's scripted expert. `factory` is MODULE:FUNCTION, from a key to a function of the privileged state."""

    needs_images = False

    def __init__(self, factory: str) -> None:
        self._make: Callable[[EpisodeKey], Callable[[Floats], Any]] = pkgutil.resolve_name(factory)

    def reset(self, key: EpisodeKey) -> None:
        self._expert = self._make(key)

    def act(self, observation: Observation) -> Decision:
        return Decision(np.asarray(self._expert(observation.frame.vectors[PRIVILEGED]), np.float32)[None])
