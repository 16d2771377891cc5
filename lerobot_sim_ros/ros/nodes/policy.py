"""The policy node: one agent for each sim that it serves."""

import time
from dataclasses import dataclass, field
from typing import ClassVar

from std_srvs.srv import Trigger

from ... import msg
from ...agents.base import Agent
from ...agents.kinds import kind_named
from ...core import messages
from ...core.errors import explain
from ...core.records import Chunk, Observation, Outcome, no_floats
from ...core.settings import Json
from ...core.spec import SIM_TIMEOUT_S
from .. import convert
from ..node import (
    ACTION,
    FIRST_HEARTBEAT_S,
    HEARTBEAT_S,
    OBSERVATION,
    QUEUED,
    STATUS,
    Every,
    MessageInfo,
    RosNode,
    inside,
)
from ..sim_client import await_description

SERVICES = {Outcome.ENDED: "end_episode", Outcome.DISCARDED: "discard_episode", Outcome.REDO: "redo_episode"}


@dataclass(frozen=True)
class Config:
    """The policy node's parameters."""

    NAMES: ClassVar = {"kind": "agent.kind", "options": "agent.options"}

    kind: str  # a key of agents.kinds.KINDS
    options: Json = field(default_factory=dict)  # the fields of that kind
    sims: tuple[str, ...] = ()  # namespaces; none means the node's own
    run_id: str = ""
    sim_timeout_s: float = SIM_TIMEOUT_S


class Driver:
    """Answers one sim. It never infers twice for a step: a repeat gets the answer that was sent before."""

    def __init__(self, node: RosNode, namespace: str, has_person: bool, shares_node: bool) -> None:
        self._node = node
        self._actions, self._status = node.publisher(ACTION, namespace), node.publisher(STATUS, namespace)
        services = SERVICES if has_person else {}
        self._controls = {
            key: node.rclpy_node.create_client(Trigger, inside(namespace, s)) for key, s in services.items()
        }
        self._queued = node.publisher(QUEUED, namespace) if shares_node else None
        self._answer: msg.ActionChunk | None = None
        self.agent: Agent | None = None
        node.subscribe(OBSERVATION, self._on_observation, namespace)

    def report(self) -> None:
        """Publish the heartbeat, which tells a job that the agent is ready."""
        assert self.agent is not None
        self._status.publish(self._node.status("agent", needs_images=self.agent.needs_images))

    def _on_observation(self, message: msg.Observation, info: MessageInfo) -> None:
        if self.agent is None or not message.action_due:
            return
        last = self._answer if self._answer and self._answer.episode_id == message.episode_id else None
        if last is None or message.step > last.step:
            if self._queued and info["received_timestamp"]:
                waited_ms = (time.time_ns() - info["received_timestamp"]) / 1e6
                note = msg.Queued(episode_id=message.episode_id, step=message.step, waited_ms=waited_ms)
                self._queued.publish(note)
            chunk = self._decide(self.agent, messages.observation_record(message), known=last is not None)
            if chunk is None:
                return
            self._answer = convert.chunk_message(chunk)
        self._actions.publish(self._answer)

    def _decide(self, agent: Agent, observation: Observation, known: bool) -> Chunk | None:
        address = self._node.instance_id, observation.episode_id, observation.step
        if not known and observation.step:
            return Chunk(*address, no_floats(), error=f"it started at step {observation.step}, without its history")
        try:
            if not known:
                agent.reset(observation.key)
            decision = agent.act(observation)
        except Exception as error:
            return Chunk(*address, no_floats(), error=explain(error))
        if decision.ends_as:
            self._controls[decision.ends_as].call_async(Trigger.Request())
            return None
        actions = decision.actions
        return Chunk(*address, actions.ravel(), actions.shape[-1], decision.new_inference, agent.needs_images)


def run(node: RosNode, config: Config) -> int:
    """Make the agents once a sim has described itself, and answer until told to stop. Returns the exit code."""
    namespaces = config.sims or [node.namespace]
    spec = kind_named(config.kind)(**config.options)
    drivers = [Driver(node, namespace, spec.is_person, len(namespaces) > 1) for namespace in namespaces]
    description = await_description(node, namespaces[0], config.run_id, config.sim_timeout_s)
    if description is None:
        return 0
    for driver, agent in zip(drivers, spec.make(description, len(drivers)), strict=True):
        driver.agent = agent
    heartbeat = Every(HEARTBEAT_S, FIRST_HEARTBEAT_S)
    while node.running:
        if heartbeat():
            for driver in drivers:
                driver.report()
        node.spin(0.1)
    return 0
