"""Tracks one Ray actor and its groups of sims, on the side of the Ray driver."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, override

from ..core.episode.description import Description
from ..core.episode.records import Episode, EpisodeKey, Outcome, ResetRequest
from ..jobs.dispatch.sims import SimGroup

if TYPE_CHECKING:  # Ray is an optional dependency.
    from ray import ObjectRef
    from ray.actor import ActorHandle


class Actor:
    """Tracks one Ray actor that runs sims, from the Ray driver's side.

    Only one remote call to the actor is pending at a time. That call carries the requests and results of all its sims.
    """

    def __init__(self, handle: ActorHandle, machine: str, batches: int) -> None:
        self.handle, self.machine = handle, machine
        self.call: ObjectRef | None = handle.describe.remote()
        self.description: Description | None = None  # None until the actor's nodes are up.
        self.groups = [RayGroup(self) for _ in range(batches)]
        self.is_lost = False

    def send(self) -> None:
        """Send the actor the batches of episodes that are waiting to start, and ask it for finished episodes."""
        if self.call is None and any(group.running for group in self.groups):
            batches = {slot: group.unsent for slot, group in enumerate(self.groups) if group.unsent}
            self.call = self.handle.exchange.remote(batches)
            for group in self.groups:
                group.unsent = []

    def receive(self, answer: Description | list[Episode]) -> None:
        """Store the result of the pending remote call to the actor.

        The first result describes the sims' features, tasks and fps. Each later result is a list of finished episodes.
        """
        self.call = None
        if isinstance(answer, Description):
            self.description = answer
        else:
            for group in self.groups:
                group.ended += [episode for episode in answer if episode.key in group.running]

    def lose(self) -> None:
        """Mark the actor as lost, and abort its running episodes so that they are retried elsewhere."""
        self.call, self.is_lost = None, True
        for group in self.groups:
            group.ended = [Episode("", key, Outcome.ABORTED, error="Its Ray worker was lost") for key in group.running]


class RayGroup(SimGroup):
    """Represents one batch of sims in a Ray actor, on the Ray driver's side.

    It holds episode requests until `Actor` sends them, and finished episodes until they are polled.
    """

    def __init__(self, actor: Actor) -> None:
        self.host = self._actor = actor
        self.running: list[EpisodeKey] = []
        self.unsent: list[ResetRequest] = []
        self.ended: list[Episode] = []

    @property
    @override
    def descriptions(self) -> list[Description]:
        return [self._actor.description] if self._actor.description else []

    @override
    def ready(self) -> bool:
        return not (self._actor.is_lost or self._actor.call is not None or self.running)

    @override
    def start(self, requests: Sequence[ResetRequest]) -> None:
        self.running, self.unsent = [request.key for request in requests], list(requests)

    @override
    def poll(self) -> list[Episode]:
        ended, self.ended = self.ended, []
        for episode in ended:
            self.running.remove(episode.key)
        return ended
