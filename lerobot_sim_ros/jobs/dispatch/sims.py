"""How a job reaches running sims: one by one, and as the rows of a batch."""

from collections.abc import Callable, Sequence
from typing import Protocol

from ...core.episode.records import Description, Episode, ResetRequest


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


class SimGroup:
    """The sims that run one batch at a time, one for each row. No method blocks."""

    def __init__(self, clients: Sequence[SimClient], announce: Callable[[list[str]], None]) -> None:
        """`announce` tells the agent which episodes to wait for, by row."""
        self.clients, self._announce = clients, announce
        self._announced: list[str] = []

    @property
    def busy(self) -> bool:
        """Whether `poll` has yet to return an episode of the batch."""
        return any(client.busy for client in self.clients)

    @property
    def description(self) -> Description:
        """Known once the group has been ready."""
        assert self.clients[0].description is not None
        return self.clients[0].description

    @property
    def descriptions(self) -> list[Description]:
        """One for each sim that has been heard."""
        return [client.description for client in self.clients if client.description]

    @property
    def waiting_for(self) -> str:
        """What holds the first of its sims up, for the user."""
        return next((client.waiting_for for client in self.clients if client.waiting_for), "")

    def ready(self) -> bool:
        """Whether a batch can start. Raises a RunError once that has taken too long."""
        if self.busy:
            return False
        for client in self.clients:
            client.waiting_for = ""
        return all(client.ready() for client in self.clients)

    def start(self, requests: Sequence[ResetRequest]) -> None:
        """Begin each episode in the row of its key."""
        for request in requests:
            self.clients[request.key.row(len(self.clients))].start(request)

    def poll(self) -> list[Episode]:
        """The episodes that have ended since the last call, whatever their outcomes."""
        ended = [episode for client in self.clients if client.busy and (episode := client.poll())]
        running = [client.episode_id for client in self.clients]
        if running != self._announced and all(client.episode_id for client in self.clients if client.busy):
            self._announced = running
            self._announce(running)
        return ended
