"""Implements the client of openpi's `WebsocketPolicyServer`.

openpi's protocol has no notion of episodes, and does not reliably identify the policy.
"""

from typing import Any, override

from numpy.typing import NDArray

from ...core.episode.records import Observation
from ...core.settings import Json
from .websocket import WebsocketClient, actions_in


class OpenpiClient(WebsocketClient):
    """Connects to an openpi policy server. Each request is a map of arrays, and each reply is a map with `actions`."""

    has_reset = False

    @override
    def _greet(self) -> Json:
        self._receive_greeting()  # The greeting is metadata with no fixed format.
        return {}

    @override
    def infer(self, request: Json, observation: Observation) -> NDArray[Any]:
        self._send(request, byte_keys=True)
        return actions_in(self._receive(self._timeout_s))
