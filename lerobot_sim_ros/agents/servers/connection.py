"""Defines the interface that the client of each policy server protocol implements."""

import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import NDArray

from ...core.episode.description import Description, Feature
from ...core.episode.records import Observation
from ...core.errors import RunError
from ...core.settings import Json

CLIENTS = {"openpi": "openpi:OpenpiClient", "vla_eval": "vla_eval:VlaEvalClient", "lerobot": "lerobot:LerobotClient"}


class NotReady(RunError):
    """Signals that the policy server cannot be used yet, for example while it loads. The message says why."""


@dataclass(frozen=True)
class Target:
    """Describes the policy server to connect to, and the inference types and latency that the run will ask of it."""

    type: str
    endpoint: str
    deployment: str  # The deployment of lerobot's server. If empty, the server's only deployment is used.
    timeout_s: float  # The timeout for one reply.
    inferences: Sequence[str]
    most_latency_ms: float
    allowed: Sequence[str]


class Connection(Protocol):
    """Represents one worker's connection to a policy server. After any error, it is closed and replaced."""

    identity: Json  # What the server reports about its policy. It stays the same after a restart.
    greeting: str = ""  # A digest of the server's first message, which may contain a path or an address.
    has_reset: bool = True  # Whether the protocol tells the server about each new episode.

    @property
    def is_open(self) -> bool:
        """Return whether the connection is still usable, which is true until the server is known to be gone."""

    def prepare(self, description: Description, sent: Mapping[str, Feature]) -> None:
        """Prepare the connection for a sim. `sent` gives the shape and dtype of each array that a request will contain.

        Raise a UsageError if the policy server is known not to accept those arrays.
        """
        return

    def start(self, first: Observation) -> None:
        """Tell the server that a new episode begins with the observation `first`, if its protocol supports that."""
        return

    def infer(self, request: Json, observation: Observation) -> NDArray[Any]:
        """Send a request to the policy server, and return the actions in its reply, without checking their shape."""

    def close(self) -> None:
        """Close the connection. This never raises an exception, and never blocks for long."""


def connect(target: Target) -> Connection:
    """Make one attempt to connect to the policy server. Raise NotReady if a retry may succeed."""
    connection: Connection = pkgutil.resolve_name(f"{__package__}.{CLIENTS[target.type]}")(target)
    return connection
