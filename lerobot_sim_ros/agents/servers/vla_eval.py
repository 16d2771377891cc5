"""Implements the client of vla-evaluation-harness's model servers."""

import time
from typing import Any, override

from numpy.typing import NDArray

from ... import __version__
from ...core.episode.records import Observation
from ...core.errors import RunError, UsageError
from ...core.settings import Json
from .websocket import WebsocketClient, actions_in

PROTOCOL_VERSION = 1


class VlaEvalClient(WebsocketClient):
    """Connects to a model server of vla-evaluation-harness.

    Its `identity` holds the server's class, its `observation_params`, and the formats in its `action_spec`.
    """

    _seq = 0
    _in_episode = False

    @override
    def _greet(self) -> Json:
        self._post("hello", {"harness_version": f"lerobot_sim_ros {__version__}", "protocol_version": PROTOCOL_VERSION})
        message = self._receive_greeting(part="payload")
        if message.get("type") != "hello":
            raise UsageError("The policy server did not send vla-eval's hello. Is --policy_server.type right?")
        try:
            hello = message["payload"]
            if (version := hello["protocol_version"]) != PROTOCOL_VERSION:
                raise UsageError(f"The policy server speaks version {version!r:.20} of vla-eval's protocol, not 1.")
            return {
                "model_server": str(hello.get("model_server", "")),
                "observation_params": {str(name): bool(x) for name, x in hello.get("observation_params", {}).items()},
                "action_spec": {str(name): str(x["format"]) for name, x in hello.get("action_spec", {}).items()},
            }
        except (KeyError, TypeError, AttributeError) as error:
            raise UsageError(f"The policy server's hello message is malformed ({error!r:.100}).") from error

    @override
    def start(self, first: Observation) -> None:
        if self._in_episode:  # The server ends the final episode itself, when the connection closes.
            self._post("episode_end", {})
        key = first.key
        task = {"name": first.time_step.task, "suite": key.suite, "task_id": key.task_id}
        self._post("episode_start", {"task": {**task, "episode_idx": key.episode_index}})
        self._in_episode = True

    @override
    def infer(self, request: Json, observation: Observation) -> NDArray[Any]:
        self._post("observation", request)
        message = self._receive(self._timeout_s)
        payload = message.get("payload")
        if message.get("type") == "error" and isinstance(payload, dict):
            raise RunError(str(payload.get("error")))
        if (message.get("type"), message.get("seq")) != ("action", self._seq):
            raise RunError("the server's reply is not the action for the observation that was sent")
        return actions_in(payload)

    def _post(self, kind: str, payload: Json) -> None:
        self._seq += 1
        self._send({"type": kind, "payload": payload, "seq": self._seq, "timestamp": time.time()})
