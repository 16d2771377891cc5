"""Starts episodes on one sim node through ROS, and reports how they ended."""

import time
import uuid
from dataclasses import dataclass, field, replace
from typing import override

from rclpy.publisher import Publisher
from rclpy.task import Future
from std_msgs.msg import String

from ... import msg
from ...core.episode import messages
from ...core.episode.description import Description
from ...core.episode.records import Episode, Outcome, Progress, ResetRequest, Settled
from ...core.errors import RunError
from ...core.run.spec import SIM_TIMEOUT_S
from ...jobs.dispatch.sims import SimClient
from ...sim.episode.recorders import SILENCE_S, STALL_S
from ...srv import ResetEpisode
from .. import convert
from ..node import DESCRIPTION, EPISODE, PROGRESS, STATUS, WANTED_AGENT, RosNode, inside
from ..transport import discovery_hint

RESEND_S = 1.0  # A request or its response is lost if it is sent before DDS has connected the two sides.


def await_description(node: RosNode, namespace: str, run_id: str, timeout_s: float) -> Description | None:
    """Wait for the sim in a namespace to publish its description (features, tasks and fps), and return it.

    Return None if `node` is told to stop first, and raise a RunError after `timeout_s`.
    """
    found: list[msg.SimDescription] = []
    subscription = node.subscribe(DESCRIPTION, found.append, namespace)
    deadline = time.monotonic() + timeout_s
    while node.running and not (found and run_id in ("", found[-1].run_id)):
        if time.monotonic() > deadline:
            raise RunError(f"Waited {timeout_s:g} s for the sim node in {namespace}{discovery_hint()}.")
        node.spin(0.1)
    node.rclpy_node.destroy_subscription(subscription)
    return messages.description_record(found[-1]) if node.running else None


@dataclass
class _Attempt:
    request: ResetRequest
    sim_id: str
    began_at: float
    calls: list[Future] = field(default_factory=list)
    called_at: float = float("-inf")
    agent_requested_at: float = float("-inf")
    episode_id: str = ""
    recorder_ids: dict[str, str] = field(default_factory=dict)


class RosSimClient(SimClient):
    """Starts episodes on the sim in one namespace, and collects their results. The caller must spin the node."""

    def __init__(
        self,
        node: RosNode,
        namespace: str,
        run_id: str = "",
        helpers: tuple[str, ...] = (),
        timeout_s: float = SIM_TIMEOUT_S,
    ) -> None:
        """Connect to the sim in a namespace.

        `helpers` names the nodes that must be alive before an episode starts: "agent" for the policy node, and each
        recorder by its name.
        """
        self.namespace, self._run_id, self._timeout_s = namespace, run_id, timeout_s
        self._helpers, self._recorders = helpers, tuple(name for name in helpers if name != "agent")
        self.description: Description | None = None
        self.waiting_for = ""
        self._node, self._agent_needs_images = node, True
        self._loaded_agent, self._agent_waits_for = "", ""
        self._agent_requests: Publisher | None = None  # This tells a policy node which of its agents to load.
        self._last_seen_at: dict[str, float] = {}
        self._waiting_since = time.monotonic()
        self._progress: dict[str, Progress] = {}
        self._episodes: dict[str, Episode] = {}
        self._attempt: _Attempt | None = None
        self._client = node.rclpy_node.create_client(ResetEpisode, inside(namespace, "reset"))
        node.subscribe(DESCRIPTION, self._on_description, namespace)
        node.subscribe(EPISODE, self._on_episode, namespace)
        node.subscribe(STATUS, self._on_status, namespace)
        if self._recorders:
            node.subscribe(PROGRESS, self._on_progress, namespace)

    @property
    @override
    def busy(self) -> bool:
        return self._attempt is not None

    @property
    @override
    def episode_id(self) -> str:
        return self._attempt.episode_id if self._attempt else ""

    def ready(self) -> bool:
        """Return whether the sim and the policy and recorder nodes that it needs are all alive.

        Each must have sent a heartbeat since the last episode that ended in an error. Raise a RunError if the wait for
        them exceeds the timeout.
        """
        silent = [name for name in ("sim", *self._helpers) if self._last_seen_at.get(name, 0.0) < self._waiting_since]
        if self.description is not None and not silent:
            return True
        self.waiting_for = f"the {(silent or ['sim'])[0]} node in {self.namespace}{discovery_hint()}"
        if silent[:1] == ["agent"] and self._agent_waits_for:
            self.waiting_for = self._agent_waits_for
        if time.monotonic() - self._waiting_since > self._timeout_s:
            what, *causes = self.waiting_for.split("\n")
            raise RunError(" ".join([f"Waited {self._timeout_s:g} s for {what} (--sim_timeout_s).", *causes]))
        return False

    @override
    def start(self, request: ResetRequest) -> None:
        assert self.description is not None
        images = request.images and self._agent_needs_images
        request = replace(request, request_id=uuid.uuid4().hex, images=images, recorders=self._recorders)
        self._forget_calls()
        self._episodes.clear()
        self._attempt, self.waiting_for = _Attempt(request, self.description.instance_id, time.monotonic()), ""
        self._attempt.recorder_ids = {name: progress.instance_id for name, progress in self._progress.items()}
        self._call(self._attempt)

    def poll(self) -> Episode | None:
        """Return the episode once it has ended and the recorders have finished with it, and None until then.

        If a node died or the sim refused the reset, the episode's outcome and error say so.
        """
        attempt = self._attempt
        assert attempt is not None
        try:
            episode = self._finished(attempt)
        except _Fault as fault:
            episode = Episode(attempt.episode_id, attempt.request.key, fault.outcome, error=str(fault))
        if episode is not None:
            self._forget_calls()
            self._attempt = None
            # If the agent already reported a wait, the readiness timer is running. Do not restart it.
            if episode.error and not episode.outcome.is_complete and not self._agent_waits_for:
                self._waiting_since = time.monotonic()
        return episode

    def _finished(self, attempt: _Attempt) -> Episode | None:
        now = time.monotonic()
        if not attempt.episode_id:
            self._call(attempt)
        episode = self._episodes.get(attempt.episode_id)
        if episode is None:
            if self.description and self.description.instance_id != attempt.sim_id:
                raise _Fault("The sim died in mid-episode")
            if now - max(self._last_seen_at["sim"], attempt.began_at) > self._timeout_s:
                raise RunError(f"The sim in {self.namespace} has been silent for {self._timeout_s:g} s.")
            return None
        # While the policy server is down, the episode would use up its retries on the other workers. So its result is
        # held back, but only for half the timeout, because its error must be stored before the timeout stops the run.
        if (
            episode.outcome is Outcome.ERROR
            and self._agent_waits_for
            and now - self._waiting_since < self._timeout_s / 2
        ):
            self.waiting_for = self._agent_waits_for
            return None
        if not episode.outcome.is_complete:
            return episode
        for name in self._recorders:
            progress = self._progress[name]
            if progress.settled_episode_id == episode.episode_id:
                if progress.settled_as == Settled.LOST:
                    raise _Fault(f"The {name} node did not get every step")
            elif progress.instance_id != attempt.recorder_ids[name] or now - self._last_seen_at[name] > SILENCE_S:
                raise _Fault(f"The {name} node died before the episode was saved")
            elif now - attempt.began_at > episode.stats.wall_s + STALL_S:
                raise RunError(f"The {name} node has not saved {episode.key} in {STALL_S:g} s.")
            else:
                return None
        return episode

    def _call(self, attempt: _Attempt) -> None:
        for call in attempt.calls:
            if call.done():
                if call.result().refusal:
                    raise _Refusal(call.result().refusal)
                attempt.episode_id = call.result().episode_id
                return
        if self._agent_requests and not attempt.calls and self._loaded_agent != attempt.request.key.agent:
            self._await_agent(attempt, self._agent_requests)
        elif time.monotonic() - attempt.called_at >= RESEND_S:
            attempt.called_at = time.monotonic()
            attempt.calls.append(self._client.call_async(convert.request_message(attempt.request)))

    def _await_agent(self, attempt: _Attempt, agent_requests: Publisher) -> None:
        """Ask the policy node to load the episode's agent, and raise a RunError if that takes too long.

        The episode starts only afterwards, so that loading counts neither as latency nor as time in the episode.
        """
        name, now = attempt.request.key.agent, time.monotonic()
        if now - attempt.began_at > self._timeout_s:
            raise RunError(f"Waited {self._timeout_s:g} s for {name} to load (--sim_timeout_s).")
        if now - attempt.agent_requested_at >= RESEND_S:
            attempt.agent_requested_at = now
            agent_requests.publish(String(data=name))

    def _forget_calls(self) -> None:
        if self._attempt is None:
            return
        for call in self._attempt.calls:
            self._client.remove_pending_request(call)

    def _on_description(self, message: msg.SimDescription) -> None:
        if self._run_id in ("", message.run_id):
            self.description = messages.description_record(message)
            if len(self.description.agents) > 1 and self._agent_requests is None:
                self._agent_requests = self._node.publisher(WANTED_AGENT, self.namespace)

    def _on_episode(self, message: msg.Episode) -> None:
        if self._attempt is not None:
            self._episodes[message.episode_id] = messages.episode_record(message)

    def _on_status(self, message: msg.Status) -> None:
        if message.role == "agent":
            if message.waiting_for not in ("", self._agent_waits_for):  # Each agent gets the full timeout to load.
                self._waiting_since = time.monotonic()
            if message.is_compiling:
                self._waiting_since = time.monotonic()
                if self._attempt:
                    self._attempt.began_at = self._waiting_since
            self._loaded_agent, self._agent_waits_for = message.agent, message.waiting_for
            if message.waiting_for:
                return
            self._agent_needs_images = message.needs_images or "agent" not in self._helpers
        elif self.description is None or message.instance_id != self.description.instance_id:
            return
        elif self.busy and not self._agent_waits_for:
            what, *findings = message.waiting_for.split("\n")
            self.waiting_for = what and "\n".join([f"{what} in {self.namespace}", *findings])
        self._last_seen_at[message.role] = time.monotonic()

    def _on_progress(self, message: msg.Progress) -> None:
        if message.name in self._recorders:
            self._progress[message.name] = convert.progress_record(message)
            self._last_seen_at[message.name] = time.monotonic()


class _Fault(Exception):
    """Signals that an attempt at an episode was lost because a node failed. A retry may succeed."""

    outcome = Outcome.ABORTED


class _Refusal(_Fault):
    outcome = Outcome.ERROR
