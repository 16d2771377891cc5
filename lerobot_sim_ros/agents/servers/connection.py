"""What the client of each protocol offers."""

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
    """The server cannot be used now, as while it loads. The text is a sentence that says why."""


@dataclass(frozen=True)
class Target:
    """The server to connect to, and what the run will ask of it."""

    type: str
    endpoint: str
    deployment: str  # lerobot's; empty for the only one
    timeout_s: float  # for one reply
    inferences: Sequence[str]
    most_latency_ms: float
    allowed: Sequence[str]


class Connection(Protocol):
    """One worker's. After any error it is closed, and another is made."""

    identity: Json  # what the server says about its policy; the same after a restart
    greeting: str = ""  # a digest of all that it said first, which may hold a path or an address
    has_reset: bool = True  # the protocol tells the server of each new episode

    @property
    def is_open(self) -> bool:
        """False once the server is known to be gone."""

    def prepare(self, description: Description, sent: Mapping[str, Feature]) -> None:
        """Get ready to drive this sim with these arrays. Raises a UsageError if they are known not to fit."""
        return

    def start(self, first: Observation) -> None:
        """Begin an episode."""
        return

    def infer(self, request: Json, observation: Observation) -> NDArray[Any]:
        """The reply's actions: numbers of any shape."""

    def close(self) -> None:
        """It never raises, and never waits long."""


def connect(target: Target) -> Connection:
    """One try. Raises NotReady if another may work."""
    connection: Connection = pkgutil.resolve_name(f"{__package__}.{CLIENTS[target.type]}")(target)
    return connection
