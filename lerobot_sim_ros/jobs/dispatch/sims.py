"""How a job reaches running sims: one by one, and as the rows of a batch."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Protocol, override

from ...core.episode.description import Description
from ...core.episode.records import Episode, ResetRequest


class SimClient(Protocol):
    """One sim with its agent, however it is reached. No method blocks."""

    description: Description | None  # None until the sim has been heard
    waiting_for: str  # what holds it up, for the user, then a line for each likely cause; empty if nothing does

    @property
    def busy(self) -> bool:
        """Whether an episode was started that `poll` has not yet returned."""

    @property
    def episode_id(self) -> str:
        """Of that episode. Empty until the sim has begun it."""

    def ready(self) -> bool:
        """Whether an episode can start. Raises a RunError once that has taken too long."""

    def start(self, request: ResetRequest) -> None:
        """Begin an episode."""

    def poll(self) -> Episode | None:
        """The episode once it is over, whatever its outcome."""


class SimGroup(ABC):
    """Runs one batch of episodes at a time, on one sim for each row. No method blocks."""

    host: Hashable = None  # Groups with the same host share a policy node, which holds one agent at a time.

    @property
    @abstractmethod
    def descriptions(self) -> list[Description]:
        """The description of each sim that has published one."""

    @property
    def waiting_for(self) -> str:
        """What holds the group up, followed by a line for each likely cause. It is empty if nothing does."""
        return ""

    @abstractmethod
    def ready(self) -> bool:
        """Return whether a batch can start. Raise a RunError if the sims take too long to get ready."""

    @abstractmethod
    def start(self, requests: Sequence[ResetRequest]) -> None:
        """Start each episode in the row that its key names."""

    @abstractmethod
    def poll(self) -> list[Episode]:
        """Return the episodes that have ended since the last call, with any outcome."""


class SimPool(Protocol):
    """Holds all the groups of sims that a job can use, on this machine or on a cluster."""

    rows: int  # The batch size.

    def groups(self) -> Sequence[SimGroup]:
        """Return the groups that exist now."""

    def may_begin(self) -> bool:
        """Return whether the job may open its outputs and start its first episodes."""
        return True

    def wait(self) -> bool:
        """Block briefly, so that messages from the sims can arrive. Return false if the run is told to stop."""


class ClientGroup(SimGroup):
    """Implements a `SimGroup` with one `SimClient` for each row."""

    def __init__(self, clients: Sequence[SimClient], announce: Callable[[list[str]], None]) -> None:
        """`announce` tells the agent which episodes to wait for, by row."""
        self.clients, self._announce = clients, announce
        self._announced: list[str] = []

    @property
    def busy(self) -> bool:
        """Whether `poll` has yet to return an episode of the batch."""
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
