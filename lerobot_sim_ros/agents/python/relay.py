"""Relays observations and actions between a policy node and an agent in the process that called the Python API.

They travel over a socket, because a ROS node would leave its transport settings behind in the caller's process. The
policy node sends a `Description` of the sim, an `EpisodeKey` to reset the agent, or an `Observation`. The caller
replies to each message.
"""

import os
import socket
import struct
import uuid
from multiprocessing.connection import Connection
from typing import Any, override

from ...core.episode.description import Description
from ...core.episode.records import EpisodeKey, Observation
from ...core.errors import RunError
from ..base import Agent, Decision

_CREDENTIALS = struct.Struct("iII")  # Process id, user id and group id.


def listen() -> tuple[str, socket.socket]:
    """Open a listening Unix socket at a new address, and return the address and the socket.

    The address is in the abstract namespace, so a killed process leaves no socket file behind.
    """
    address, listener = f"lerobot_sim_ros:agent:{uuid.uuid4().hex}", socket.socket(socket.AF_UNIX)
    listener.bind(f"\0{address}")
    listener.listen()
    return address, listener


def own_connection(connected: socket.socket) -> Connection | None:
    """Turn a connected socket into a `Connection`, or close it and return None if the peer is a different user.

    The messages are pickled, so the peer must be trusted.
    """
    with connected:
        _, user, _ = _CREDENTIALS.unpack(connected.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size))
        connected.setblocking(True)  # Override any default socket timeout that the caller has set.
        return Connection(connected.detach()) if user == os.geteuid() else None


class RelayAgent(Agent):
    """Forwards the policy node's calls over a socket to the agent in the process that called the Python API.

    The other end of the socket is in `api/agent_host.py`.
    """

    def __init__(self, address: str, description: Description) -> None:
        end = socket.socket(socket.AF_UNIX)
        end.connect(f"\0{address}")
        if (connection := own_connection(end)) is None:
            raise RunError("The Python agent's socket belongs to another user, so the policy node does not trust it.")
        self._connection = connection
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
            raise SystemExit from None  # The caller is stopping the run, and already knows why.
