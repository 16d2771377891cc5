"""A Gymnasium env that drives a running sim node. One client a sim."""

from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces

from ..errors import RunError, UsageError
from ..records import Chunk, Description, EpisodeKey, Observation, ResetRequest
from . import convert
from .link import SimLink
from .session import ACTION, OBSERVATION, Session
from .transport import claim_namespace


def read_description(namespace: str, timeout_s: float) -> Description:
    session = Session("gym_probe")
    try:
        return _await_sim(session, SimLink(session, namespace, timeout_s=timeout_s))
    finally:
        session.close()


def _await_sim(session: Session, link: SimLink) -> Description:
    while not (link.ready() and link.description):
        session.spin(0.1)
    return link.description


class RosSimEnv(gymnasium.Env[dict[str, Any], np.ndarray]):
    """Observations are under LeRobot's keys. `reset(options={"episode_index": k})` overrides the count of resets."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"]}  # type: ignore[misc]

    def __init__(
        self,
        namespace: str = "/sim",
        suite: str | None = None,
        task_id: int | None = None,
        timeout_s: float = 120.0,
        render_mode: str | None = None,
    ) -> None:
        self._session = session = Session("gym_client")
        self._link = SimLink(session, namespace, timeout_s=timeout_s)
        self._publisher = session.publisher(ACTION, namespace)
        session.subscribe(OBSERVATION, self._on_observation, namespace)
        self._claim: Any = None
        self._latest: Observation | None = None
        self._answer: Chunk | None = None
        self._applied: list[np.ndarray] = []
        self._resets, self._closed, self.render_mode = 0, False, render_mode
        try:
            self.description = description = _await_sim(session, self._link)
        except BaseException:
            self.close()
            raise
        self._suite = suite or next(iter(description.suites))
        self._task_id = description.suites.get(self._suite, [0])[0] if task_id is None else task_id
        self.metadata = {**self.metadata, "render_fps": description.fps}  # type: ignore[misc]
        self.task_description = ""
        # The sim ends each episode itself, and the description knows only its first task's limit.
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

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        try:
            self._claim = self._claim or claim_namespace(f"{self._link.namespace}:client")
        except UsageError:
            raise UsageError(f"Another client is driving {self._link.namespace}: one client a sim.") from None
        index = (options or {}).get("episode_index", self._resets)
        self._resets = index + 1
        seed = int(self.np_random.integers(2**31)) if seed is None else seed
        _await_sim(self._session, self._link)
        key = EpisodeKey(self._suite, self._task_id, index, seed)
        follows = self._latest is not None and self._latest.key == key.previous
        previous_actions, self._applied = np.ravel(self._applied if follows else []).astype(np.float32), []
        self._link.start(ResetRequest(key, previous_actions=previous_actions))
        observation, *_, info = self._await(after=-1)
        return observation, info

    def step(self, action: np.ndarray) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        now = self._latest
        if now is None or now.frame.done:
            raise gymnasium.error.ResetNeeded("Call reset before step: no episode is running.")
        self._answer = Chunk(self._session.instance_id, now.episode_id, now.step, np.ravel(action).astype(np.float32))
        self._applied.append(self._answer.actions)
        self._publisher.publish(convert.chunk_message(self._answer))
        return self._await(after=now.step)

    def render(self) -> Any:
        images = self._latest.frame.images if self._latest and self.render_mode else {}
        return next((image.copy() for image in images.values()), None)

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._session.close()
        if self._claim:
            self._claim.close()

    def _on_observation(self, message: Any) -> None:
        answer = self._answer
        if answer and (answer.episode_id, answer.step) == (message.episode_id, message.step):
            self._publisher.publish(convert.chunk_message(answer))
        elif message.action_due or message.terminated or message.truncated:
            self._latest = convert.observation_record(message)

    def _await(self, after: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        episode_id = self._link.episode_id
        while (now := self._latest) is None or now.episode_id != episode_id or now.step <= after:
            self._session.spin(0.1)
            episode = self._link.poll() if self._link.busy else None
            episode_id = episode.episode_id if episode else self._link.episode_id or episode_id
            if episode and episode.outcome not in ("terminated", "truncated", "capped", "unstable"):
                self._latest = None
                raise RunError(f"{episode.key} ended as {episode.outcome}. {episode.error}")
        if now.key.latency_ms or self.description.mode != "lockstep":
            raise UsageError("One Gymnasium step is one sim step, so the sim must be in lockstep, without latency.")
        frame, self.task_description = now.frame, now.frame.task
        values: dict[str, Any] = {**frame.vectors, **frame.images}
        observation = {f.name: values[f.name].reshape(f.shape).copy() for f in self.description.features}
        info = {"is_success": frame.is_success, "task": frame.task, "metrics": dict(frame.metrics)}
        return observation, frame.reward, frame.terminated, frame.truncated, info
