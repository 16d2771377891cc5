"""The client of openpi's `WebsocketPolicyServer`. It has no episodes, and says nothing certain about its policy."""

from typing import Any, override

from numpy.typing import NDArray

from ...core.episode.records import Observation
from ...core.settings import Json
from .websocket import WebsocketClient, actions_in


class OpenpiClient(WebsocketClient):
    """A map of arrays goes out, and a map with `actions` comes back."""

    has_reset = False

    @override
    def _greet(self) -> Json:
        self._receive_greeting()  # metadata of any kind
        return {}

    @override
    def infer(self, request: Json, observation: Observation) -> NDArray[Any]:
        self._send(request, byte_keys=True)
        return actions_in(self._receive(self._timeout_s))
