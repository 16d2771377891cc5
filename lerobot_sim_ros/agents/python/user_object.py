"""Runs a user's Python object that has `reset` and `act` methods as an agent."""

import random
import reprlib
import sys
from typing import Any, Protocol, override, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from ...core.episode.description import Description
from ...core.episode.records import EpisodeKey, Observation
from ...core.errors import RunError
from ..base import Agent, Decision


@runtime_checkable
class UserAgent(Protocol):
    """Defines the methods that an object needs in order to be the `agent` of `evaluate` or `record`.

    If the object has the attribute `needs_images = False`, no images are rendered for it.
    """

    def reset(self, key: EpisodeKey, /) -> object:
        """Prepare for a new episode.

        This is called before each episode, after `random`, NumPy and torch have been seeded with `key.seed`.
        """

    def act(self, observation: dict[str, Any], /) -> ArrayLike:
        """Return one action, of shape (width,), or a chunk of actions, of shape (steps, width).

        `observation` maps LeRobot's feature names to arrays without a batch axis. An image is uint8 RGB of shape
        (height, width, 3). The entry `task` is the instruction.
        """


class PythonObjectAgent(Agent):
    """Wraps a user's object as an agent. It passes copies of the observations, and checks the shape of the actions."""

    def __init__(self, agent: UserAgent, description: Description) -> None:
        self._agent = agent
        self.needs_images = bool(getattr(agent, "needs_images", True))
        self._features = [feature for feature in description.features if self.needs_images or not feature.is_image]
        self._width = description.width

    @override
    def reset(self, key: EpisodeKey) -> None:
        seed = key.seed % 2**32
        random.seed(seed)
        np.random.seed(seed)
        if torch := sys.modules.get("torch"):
            torch.manual_seed(seed)
        self._agent.reset(key)

    @override
    def act(self, observation: Observation) -> Decision:
        time_step = observation.time_step
        answer: Any = self._agent.act({**time_step.arrays(self._features), "task": np.str_(time_step.task)})
        if hasattr(answer, "detach"):  # A torch tensor may be on a GPU, in half precision or part of an autograd graph.
            answer = answer.detach().float().cpu().numpy()
        try:
            actions = np.asarray(answer)
        except (TypeError, ValueError) as error:
            raise self._wrong_answer(reprlib.repr(answer)) from error
        if not np.can_cast(actions.dtype, np.float32, "same_kind"):
            raise self._wrong_answer(reprlib.repr(answer))
        if actions.ndim not in (1, 2):
            raise self._wrong_answer(f"shape {actions.shape}")
        return Decision(np.atleast_2d(actions).astype(np.float32))

    def _wrong_answer(self, what: str) -> RunError:
        shapes = f"an action of shape ({self._width},) or a chunk of shape (steps, {self._width})"
        return RunError(f"{type(self._agent).__name__}.act must return {shapes}, but returned {what}.")
