"""The client of openpi's `WebsocketPolicyServer`. It has no episodes, and says nothing certain about its policy."""

from typing import Any, override

from numpy.typing import NDArray

from ...core.records import Observation
from ...core.settings import Json
from .websocket import GREETING_S, WebsocketClient, actions_in


class OpenpiClient(WebsocketClient):
    """A map of arrays goes out, and a map with `actions` comes back."""

    @override
    def _greet(self) -> Json:
        self._receive(GREETING_S)  # metadata of any kind, which may change with each start or hold an address
        return {}

    @override
    def infer(self, request: Json, observation: Observation) -> NDArray[Any]:
        self._send(request, byte_keys=True)
        return actions_in(self._receive(self._timeout_s))
