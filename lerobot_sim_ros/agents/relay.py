"""Carries steps between a policy node and an agent in the process that called the Python API.

So that process needs no ROS node, whose transport settings would outlast the call. The node sends a `Description`,
an `EpisodeKey` to reset or an `Observation` to answer, and the caller replies to each.
"""

from multiprocessing.connection import Client
from typing import Any, override

from ..core.records import Description, EpisodeKey, Observation
from .base import Agent, Decision


class RelayAgent(Agent):
    """The policy node's end. `api/agent_host.py` has the other."""

    def __init__(self, address: str, description: Description) -> None:
        self._connection = Client(address, "AF_UNIX")
        self.needs_images = self._ask(description)

    @override
    def reset(self, key: EpisodeKey) -> None:
        self._ask(key)

    @override
    def act(self, observation: Observation) -> Decision:
        return self._ask(observation)

    def _ask(self, message: Description | EpisodeKey | Observation) -> Any:
        try:
            self._connection.send(message)
            return self._connection.recv()
        except (EOFError, ConnectionError):
            raise SystemExit from None  # the caller is stopping the run, and has the reason itself
