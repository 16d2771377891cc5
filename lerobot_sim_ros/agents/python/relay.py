"""Carries steps between a policy node and an agent in the process that called the Python API.

So that process needs no ROS node, whose transport settings would outlast the call. The node sends a `Description`,
an `EpisodeKey` to reset or an `Observation` to answer, and the caller replies to each.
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

_CREDENTIALS = struct.Struct("iII")  # process, user, group


def listen() -> tuple[str, socket.socket]:
    """A new address and its listening socket. It is abstract, so a kill leaves no file."""
    address, listener = f"lerobot_sim_ros:agent:{uuid.uuid4().hex}", socket.socket(socket.AF_UNIX)
    listener.bind(f"\0{address}")
    listener.listen()
    return address, listener


def own_connection(connected: socket.socket) -> Connection | None:
    """Takes the socket over. None if another user has its other end: messages are pickled, and so trusted."""
    with connected:
        _, user, _ = _CREDENTIALS.unpack(connected.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size))
        connected.setblocking(True)  # whatever default timeout the caller has set
        return Connection(connected.detach()) if user == os.geteuid() else None


class RelayAgent(Agent):
    """The policy node's end. `api/agent_host.py` has the other."""

    def __init__(self, address: str, description: Description) -> None:
        end = socket.socket(socket.AF_UNIX)
        end.connect(f"\0{address}")
        if (connection := own_connection(end)) is None:
            raise RunError("The agent's socket belongs to another user.")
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
            raise SystemExit from None  # the caller is stopping the run, and has the reason itself
