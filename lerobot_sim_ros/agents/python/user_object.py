"""An object of the user's own as an agent."""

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
    """What `evaluate` and `record` take as `agent`. With an attribute `needs_images = False`, nothing is drawn."""

    def reset(self, key: EpisodeKey, /) -> object:
        """Called before each episode, after the generators of `random`, NumPy and torch are seeded with `key.seed`."""

    def act(self, observation: dict[str, Any], /) -> ArrayLike:
        """One action, of shape (width,), or a chunk, of shape (steps, width).

        `observation` has LeRobot's keys and no batch axis. An image is (height, width, 3), uint8, RGB, and `task` is
        the instruction.
        """


class PythonObjectAgent(Agent):
    """Gives the object arrays of its own, and checks the shape of what it returns."""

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
        now = observation.time_step
        answer: Any = self._agent.act({**now.arrays(self._features), "task": np.str_(now.task)})
        if hasattr(answer, "detach"):  # a torch tensor, which may be on a GPU, in half precision or part of a graph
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
