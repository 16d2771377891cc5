"""A policy node's agents, of which one is in memory at a time."""

import gc
from collections.abc import Mapping

from ..core.errors import RunError
from ..core.records import Description
from .agent_kind import AgentKind
from .base import BatchAgent


class Roster:
    """`specs` go by the agents' names."""

    def __init__(self, specs: Mapping[str, AgentKind], description: Description, batches: int, lanes: int) -> None:
        self._specs, self._description, self._batches, self._lanes = specs, description, batches, lanes
        self.agents: list[BatchAgent] = []  # one for each batch

    def load(self, name: str) -> None:
        """Nobody else may still hold one of `agents`, or two models would be in memory."""
        if self.agents:
            self._release()
        try:
            self.agents = list(self._specs[name].make_for_batches(self._description, self._batches, self._lanes))
        except RunError as error:
            if name:
                error.args = (f"{name}: {error}",)
            raise

    def close(self) -> None:
        """Close the agents that are loaded."""
        while self.agents:
            self.agents.pop().close()

    def _release(self) -> None:
        self.close()
        gc.unfreeze()  # a policy's parts refer to each other, so only a collection frees them
        gc.collect()
