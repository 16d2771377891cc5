"""Loads and unloads a policy node's agents, so that only one model is in memory at a time."""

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
    needs_images = True  # A job may also use this value for the first episode of the next agent.

    def __init__(self, reason: str) -> None:
        self._reason = reason

    @override
    def reset(self, keys: Sequence[EpisodeKey | None]) -> None:
        return

    @override
    def act(self, observations: Sequence[Observation | None]) -> Sequence[Decision]:
        raise RunError(self._reason)


class AgentLoader:
    """Loads the agents of a run one at a time, such as the checkpoints that the run compares.

    The loaded agent has one instance for each batch of sims. `specs` maps each agent's name to its settings.
    """

    def __init__(self, specs: Mapping[str, AgentKind], description: Description, batches: int, lanes: int) -> None:
        self._specs, self._description, self._batches, self._lanes = specs, description, batches, lanes
        self.agents: list[BatchAgent] = []  # One instance for each batch.
        self._faults: dict[str, RunError] = {}

    def check(self, name: str) -> None:
        """Load an agent before the run begins, and raise the error if loading fails.

        If the run may continue without this agent, raise only when all other agents have failed to load too.
        """
        self.load(name)
        if name in self._faults and (not self._specs[name].is_dispensable or self._faults.keys() == self._specs.keys()):
            error = self._faults[name]
            if name:
                error.args = (f"{name}: {error}",)
            raise error

    def load(self, name: str) -> None:
        """Unload the current agent, and load the named agent into `self.agents`.

        The caller must first drop its own references to the old agent, or two models would be in memory. Loading can
        fail, for example because training has deleted the checkpoint. Each of the agent's episodes then fails with that
        error.
        """
        if self.agents:
            self.close()
            gc.unfreeze()  # A policy's parts refer to each other, so only a garbage collection frees them.
            gc.collect()
        if name not in self._faults:
            try:
                self.agents = list(self._specs[name].make_for_batches(self._description, self._batches, self._lanes))
                return
            except BatchRefused:
                raise
            except RunError as error:
                # Copy the error without its traceback, which would keep the partly loaded model in memory.
                self._faults[name] = copy(error)
        self.agents = [_Unloadable(str(self._faults[name]))] * self._batches

    def close(self) -> None:
        """Close the agent instances that are loaded."""
        while self.agents:
            self.agents.pop().close()
