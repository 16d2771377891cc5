"""Provides a Gymnasium env that controls a running sim node. Each sim can have only one such client."""

import socket
from typing import Any, ClassVar, override

import gymnasium
import numpy as np
from gymnasium import spaces

from .. import msg
from ..core.episode import messages
from ..core.episode.description import Description
from ..core.episode.records import Chunk, EpisodeKey, Image, Observation, ResetRequest
from ..core.errors import RunError, UsageError
from . import convert
from .clients.sim_client import RosSimClient
from .node import ACTION, OBSERVATION, RosNode
from .transport import claim_namespace

# The keys are LeRobot feature names. The arrays have no batch axis, so an image has the shape (height, width, 3).
type Arrays = dict[str, Any]


def read_description(namespace: str, timeout_s: float) -> Description:
    """Return the features, tasks and fps of the sim in a namespace. Raise a RunError if no sim responds in time."""
    node = RosNode("gym_probe")
    try:
        return _await_sim(node, RosSimClient(node, namespace, timeout_s=timeout_s))
    finally:
        node.close()


def _await_sim(node: RosNode, client: RosSimClient) -> Description:
    while not (client.ready() and client.description):
        node.spin(0.1)
    return client.description


class RosSimEnv(gymnasium.Env[Arrays, np.ndarray]):
    """Controls a running sim node through the Gymnasium API. Observations use LeRobot's feature names.

    The episode index counts up with each reset, unless `reset(options={"episode_index": k})` sets it.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"]}  # type: ignore[misc]

    def __init__(
        self,
        namespace: str = "/sim",
        suite: str | None = None,
        task_id: int | None = None,
        timeout_s: float = 120.0,
        render_mode: str | None = None,
    ) -> None:
        self._node = node = RosNode("gym_client")
        self._client = RosSimClient(node, namespace, timeout_s=timeout_s)
        self._publisher = node.publisher(ACTION, namespace)
        node.subscribe(OBSERVATION, self._on_observation, namespace)
        self._claim: socket.socket | None = None
        self._latest: Observation | None = None
        self._answer: Chunk | None = None
        self._applied: list[np.ndarray] = []
        self._resets, self._closed, self.render_mode = 0, False, render_mode
        try:
            self.description = description = _await_sim(node, self._client)
        except BaseException:
            self.close()
            raise
        self._suite = suite or next(iter(description.suites))
        self._task_id = description.suites.get(self._suite, [0])[0] if task_id is None else task_id
        self.metadata = {**self.metadata, "render_fps": description.fps}  # type: ignore[misc]
        self.task_description = ""
        # The sim ends each episode itself, and its description gives only the step limit of its first task.
        same_limit = self._suite == next(iter(description.suites))
        self._max_episode_steps = description.max_episode_steps if same_limit else 1_000_000
        low, high = (np.array(side, np.float32) for side in (description.action_low, description.action_high))
        self.action_space = spaces.Box(low, high)
        self.observation_space = spaces.Dict(
            [
                (f.name, spaces.Box(0, 255, f.shape, np.uint8) if f.is_image else spaces.Box(-np.inf, np.inf, f.shape))
                for f in description.features
            ]
        )

    @override
    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Arrays, dict[str, Any]]:
        super().reset(seed=seed)
        try:
            self._claim = self._claim or claim_namespace(f"{self._client.namespace}:client")
        except UsageError:
            raise UsageError(f"Another client already controls {self._client.namespace}. Close it first.") from None
        index = (options or {}).get("episode_index", self._resets)
        self._resets = index + 1
        seed = int(self.np_random.integers(2**31)) if seed is None else seed
        _await_sim(self._node, self._client)
        key = EpisodeKey(self._suite, self._task_id, index, seed)
        follows = self._latest is not None and self._latest.key == key.previous(1)
        previous_actions, self._applied = np.ravel(self._applied if follows else []).astype(np.float32), []
        self._client.start(ResetRequest(key, previous_actions=previous_actions))
        observation, *_, info = self._await(after=-1)
        return observation, info

    @override
    def step(self, action: np.ndarray) -> tuple[Arrays, float, bool, bool, dict[str, Any]]:
        now = self._latest
        if now is None or now.time_step.done:
            raise gymnasium.error.ResetNeeded("Call reset before step: no episode is running.")
        self._answer = Chunk(self._node.instance_id, now.episode_id, now.step, np.ravel(action).astype(np.float32))
        self._applied.append(self._answer.actions)
        self._publisher.publish(convert.chunk_message(self._answer))
        return self._await(after=now.step)

    @override
    def render(self) -> Image | None:
        images = self._latest.time_step.images if self._latest and self.render_mode else {}
        return next((image.copy() for image in images.values()), None)

    @override
    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._node.close()
        if self._claim:
            self._claim.close()

    def _on_observation(self, message: msg.Observation) -> None:
        answer = self._answer
        if answer and (answer.episode_id, answer.step) == (message.episode_id, message.step):
            self._publisher.publish(convert.chunk_message(answer))
        elif message.action_due or message.terminated or message.truncated:
            self._latest = messages.observation_record(message)

    def _await(self, after: int) -> tuple[Arrays, float, bool, bool, dict[str, Any]]:
        episode_id = self._client.episode_id
        while (now := self._latest) is None or now.episode_id != episode_id or now.step <= after:
            self._node.spin(0.1)
            episode = self._client.poll() if self._client.busy else None
            episode_id = episode.episode_id if episode else self._client.episode_id or episode_id
            if episode and episode.outcome not in ("terminated", "truncated", "capped", "unstable"):
                self._latest = None
                raise RunError(f"{episode.key} ended as {episode.outcome}. {episode.error}")
        if now.key.latency_ms or self.description.mode != "lockstep":
            raise UsageError("One Gymnasium step is one sim step, so the sim must be in lockstep, without latency.")
        time_step, self.task_description = now.time_step, now.time_step.task
        observation = time_step.arrays(self.description.features)
        info = {"is_success": time_step.is_success, "task": time_step.task, "metrics": dict(time_step.metrics)}
        return observation, time_step.reward, time_step.terminated, time_step.truncated, info
