"""Defines the interfaces through which a job controls running sims, singly and in batches."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Protocol, override

from ...core.episode.description import Description
from ...core.episode.records import Episode, ResetRequest


class SimClient(Protocol):
    """Starts episodes on one sim and collects their results, over any transport. No method blocks."""

    description: Description | None  # None until the sim has published its description.
    waiting_for: str  # What the sim is waiting for, then a line for each likely cause. It is empty if there is no wait.

    @property
    def busy(self) -> bool:
        """Return whether an episode was started that `poll` has not returned yet."""

    @property
    def episode_id(self) -> str:
        """Return the id of the running episode, or an empty string until the sim has started it."""

    def ready(self) -> bool:
        """Return whether an episode can start. Raise a RunError if the sim takes too long to get ready."""

    def start(self, request: ResetRequest) -> None:
        """Ask the sim to start an episode."""

    def poll(self) -> Episode | None:
        """Return the started episode once it has ended, with any outcome. Return None until then."""


class SimGroup(ABC):
    """Runs one batch of episodes at a time on a group of sims, with one episode on each sim. No method blocks."""

    host: Hashable = None  # Groups with the same host share a policy node, which holds one agent at a time.

    @property
    @abstractmethod
    def descriptions(self) -> list[Description]:
        """Return each sim's `Description` of its features and tasks. Skip sims that have not published one yet."""

    @property
    def waiting_for(self) -> str:
        """Return a message that says what the sims are waiting for, or "" if they are not waiting.

        Any further lines of the message name likely causes.
        """
        return ""

    @abstractmethod
    def ready(self) -> bool:
        """Return whether a batch can start. Raise a RunError if the sims take too long to get ready."""

    @abstractmethod
    def start(self, requests: Sequence[ResetRequest]) -> None:
        """Start a batch of episodes, each on its own sim. An episode's index decides which sim runs it."""

    @abstractmethod
    def poll(self) -> list[Episode]:
        """Return the episodes that have ended since the last call, with any outcome."""


class SimPool(Protocol):
    """Holds all the groups of sims that a job can use, on this machine or on a cluster."""

    rows: int  # The batch size.

    def groups(self) -> Sequence[SimGroup]:
        """Return the groups of sims that currently exist. Each group runs one batch of episodes at a time."""

    def may_begin(self) -> bool:
        """Return whether the job may open its outputs and start its first episodes."""
        return True

    def wait(self) -> bool:
        """Block briefly, so that messages from the sims can arrive. Return false if the run is told to stop."""


class ClientGroup(SimGroup):
    """Runs batches of episodes on a group of sims, each of which it controls through a `SimClient`."""

    def __init__(self, clients: Sequence[SimClient], announce: Callable[[list[str]], None]) -> None:
        """Take one client for each sim. `announce` is called to tell the agent the ids of the running episodes."""
        self.clients, self._announce = clients, announce
        self._announced: list[str] = []

    @property
    def busy(self) -> bool:
        """Return whether the batch has an episode that `poll` has not returned yet."""
        return any(client.busy for client in self.clients)

    @property
    @override
    def descriptions(self) -> list[Description]:
        return [client.description for client in self.clients if client.description]

    @property
    @override
    def waiting_for(self) -> str:
        return next((client.waiting_for for client in self.clients if client.waiting_for), "")

    @override
    def ready(self) -> bool:
        if self.busy:
            return False
        for client in self.clients:
            client.waiting_for = ""
        return all(client.ready() for client in self.clients)

    @override
    def start(self, requests: Sequence[ResetRequest]) -> None:
        for request in requests:
            self.clients[request.key.row(len(self.clients))].start(request)

    @override
    def poll(self) -> list[Episode]:
        ended = [episode for client in self.clients if client.busy and (episode := client.poll())]
        running = [client.episode_id for client in self.clients]
        if running != self._announced and all(client.episode_id for client in self.clients if client.busy):
            self._announced = running
            self._announce(running)
        return ended
