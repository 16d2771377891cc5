"""Implements the client of `lerobot-policy-server`, using one session of lerobot's own `RemoteClient`."""

import time
import uuid
from collections.abc import Mapping
from contextlib import closing, suppress
from queue import Empty
from typing import Any, override

from lerobot.inference import ChunkRequest, ExecutionMode, ObservationSnapshot, RemoteInferenceConfig
from lerobot.policies.rtc.action_queue import QueueSnapshot
from lerobot.remote_inference import PROTOCOL_VERSION, ProtocolError, RemoteClient, RequestCancelled
from lerobot.transport import TransportError, ZenohConfig, ZenohTransport
from numpy.typing import NDArray

from ...core.episode.description import Description, Feature
from ...core.episode.records import Observation
from ...core.errors import RunError, UsageError
from ...core.inference import RTC, SYNC
from ...core.settings import Json
from ..policy.rtc import RtcQueue
from .connection import Connection, NotReady, Target
from .lerobot_contract import require_fit

HANDSHAKE_S = 5.0
DEPLOYMENTS = f"lerobot/inference/v{PROTOCOL_VERSION}/deployments/"  # The prefix of a deployment's Zenoh keys.


class LerobotClient(Connection):
    """Connects to a `lerobot-policy-server`. Its `identity` is lerobot's hash of the served checkpoint and settings."""

    def __init__(self, target: Target) -> None:
        self._target, self._deployment = target, target.deployment
        self._client = self._connect()
        self.identity = {"artifact": self._client.artifact_identity}
        served = self._client.capabilities.modes
        rtc_mode = next((mode for mode in served if mode is not ExecutionMode.CHUNK), ExecutionMode.RTC_GUIDED)
        self._modes = {name: rtc_mode if name == RTC else ExecutionMode.CHUNK for name in target.inferences}
        if lacking := [name for name, mode in self._modes.items() if mode not in served]:
            self.close()
            raise UsageError(
                f"The policy server does not support --inference.type={lacking[0]}. Add "
                f"{self._modes[lacking[0]].value} to execution.supported_modes in the server's config."
            )

    @property
    @override
    def is_open(self) -> bool:
        return bool(self._client.present)

    @override
    def prepare(self, description: Description, sent: Mapping[str, Feature]) -> None:
        self._fps, client = description.fps, self._client
        require_fit(client.capabilities, client.descriptor["semantics"], description, sent, self._target.allowed)
        if RTC in self._modes:
            self._rtc_queue(self._target.most_latency_ms)  # Refuse a latency that the policy was not trained for.
        self._admit(next(iter(self._modes.values())))

    @override
    def start(self, first: Observation) -> None:
        if (mode := self._modes[first.key.inference or SYNC]) is not self._mode:  # A session has one mode.
            self.close()
            self._client = self._connect()
            if self._client.artifact_identity != self.identity["artifact"]:
                raise RunError("the server was restarted and now reports a different policy")
            self._admit(mode)
        self._client.control("reset", self._client.generation + 1)
        self._rtc = self._rtc_queue(first.key.latency_ms) if first.key.inference == RTC else None

    @override
    def infer(self, request: Json, observation: Observation) -> NDArray[Any]:
        client, name, now = self._client, uuid.uuid4().hex, time.monotonic()
        arrays = {feature.name: request[feature.name] for feature in client.capabilities.features}
        snapshot = ObservationSnapshot(arrays, now, observation.time_step.task, observation_id=name)
        left, delay = self._rtc.ask(observation.step) if self._rtc else (QueueSnapshot(0, 0, 0, None, None, ()), 0)
        # The server refuses a delay that is longer than a chunk. Such a delay would give the same guidance anyway.
        delay = min(delay, client.capabilities.prediction_steps)
        try:
            chunk = client.infer(
                ChunkRequest(snapshot, left, name, client.generation, self._mode, delay, now),
                cancelled=lambda: not client.present,
            )
        except (RequestCancelled, ConnectionError) as error:
            raise RunError("the connection was lost") from error
        except TimeoutError:
            raise RunError(f"no reply within {self._target.timeout_s:g} s") from None
        if self._rtc:
            self._rtc.answer(chunk.model_actions, chunk.canonical_actions)
        return chunk.canonical_actions.numpy()

    @override
    def close(self) -> None:
        with suppress(Exception):  # If this fails, the server frees the session itself a few seconds later.
            self._client.close()

    def _rtc_queue(self, latency_ms: float) -> RtcQueue:
        return RtcQueue(self._modes[RTC], self._client.capabilities.training_max_delay, latency_ms, self._fps)

    def _connect(self) -> RemoteClient:
        try:
            self._deployment = self._deployment or _only_deployment(self._target.endpoint)
            config = RemoteInferenceConfig(
                endpoint=self._target.endpoint,
                deployment=self._deployment,
                semantics="unused",  # The real value is passed to `admit`.
                chunk_merge="append",  # The sim merges the chunks.
                handshake_timeout_s=HANDSHAKE_S,
                action_timeout_s=self._target.timeout_s,
            )
            return RemoteClient.connect(config)
        except ImportError as error:
            raise UsageError(
                "lerobot's server needs the 'remote' extra. In a checkout: pip install '.[remote]'"
            ) from error
        except (OSError, ProtocolError, TransportError) as error:
            named = f" named {self._deployment}" if self._deployment else ""
            raise NotReady(f"No deployment{named} answers at this endpoint.") from error
        except ValueError as error:
            raise UsageError(f"Bad --policy_server.* flags: {error}") from error

    def _admit(self, mode: ExecutionMode) -> None:
        served = self._client.capabilities
        try:
            self._client.admit(
                features=served.features,
                action_feature=served.action_feature,
                semantics=self._client.descriptor["semantics"],
                action_interval=served.action_interval,
                mode=mode.value,
            )
        # The usual cause is that a different client holds the server's only session.
        except (OSError, ProtocolError, TransportError) as error:
            raise NotReady(str(error)) from error
        self._mode = mode


def _only_deployment(endpoint: str) -> str:
    with closing(ZenohTransport(ZenohConfig(connect_endpoints=[endpoint], open_timeout_s=HANDSHAKE_S))) as transport:
        try:
            transport.open()
        except ImportError:
            raise
        except Exception as error:  # Zenoh raises its own exception class.
            raise ConnectionError from error
        present = transport.subscribe_liveliness(f"{DEPLOYMENTS}*/instances/*/alive", capacity=64)
        keys: list[str] = []
        with suppress(Empty):
            while len(keys) < 64:
                keys.append(present.get(0.3 if keys else HANDSHAKE_S).key)
    names = sorted({key.removeprefix(DEPLOYMENTS).partition("/")[0] for key in keys})
    if len(names) > 1:
        raise UsageError(f"The server has several deployments: {', '.join(names)}. Pass --policy_server.deployment.")
    if not names:
        raise ConnectionError
    return names[0]
