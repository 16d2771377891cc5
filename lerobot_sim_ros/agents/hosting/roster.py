"""A policy node's agents, of which one is in memory at a time."""

import gc
from collections.abc import Mapping, Sequence
from copy import copy
from typing import override

from ...core.episode.description import Description
from ...core.episode.records import EpisodeKey, Observation
from ...core.errors import BatchRefused, RunError
from ..agent_kind import AgentKind
from ..base import BatchAgent, Decision


class _Unloadable(BatchAgent):
    needs_images = True  # a job may go by this for the first episode of the next agent too

    def __init__(self, reason: str) -> None:
        self._reason = reason

    @override
    def reset(self, keys: Sequence[EpisodeKey | None]) -> None:
        return

    @override
    def act(self, observations: Sequence[Observation | None]) -> Sequence[Decision]:
        raise RunError(self._reason)


class Roster:
    """`specs` go by the agents' names."""

    def __init__(self, specs: Mapping[str, AgentKind], description: Description, batches: int, lanes: int) -> None:
        self._specs, self._description, self._batches, self._lanes = specs, description, batches, lanes
        self.agents: list[BatchAgent] = []  # one for each batch
        self._faults: dict[str, RunError] = {}

    def check(self, name: str) -> None:
        """Load an agent before the run begins. If that fails, refuse the run, unless the others are to be scored."""
        self.load(name)
        if name in self._faults and (not self._specs[name].is_dispensable or self._faults.keys() == self._specs.keys()):
            error = self._faults[name]
            if name:
                error.args = (f"{name}: {error}",)
            raise error

    def load(self, name: str) -> None:
        """Nobody else may still hold one of `agents`, or two models would be in memory.

        One that cannot be loaded, as when training has deleted it since, gives the reason in each of its episodes.
        """
        if self.agents:
            self._release()
        if name not in self._faults:
            try:
                self.agents = list(self._specs[name].make_for_batches(self._description, self._batches, self._lanes))
                return
            except BatchRefused:
                raise
            except RunError as error:
                self._faults[name] = copy(error)  # without the traceback, which holds what was loaded
        self.agents = [_Unloadable(str(self._faults[name]))] * self._batches

    def close(self) -> None:
        """Close the agents that are loaded."""
        while self.agents:
            self.agents.pop().close()

    def _release(self) -> None:
        self.close()
        gc.unfreeze()  # a policy's parts refer to each other, so only a collection frees them
        gc.collect()
