"""The policy node: one agent for each sim that it serves."""

import time
from dataclasses import dataclass, field
from typing import Any

from std_srvs.srv import Trigger

from ...agents.base import Agent, AgentSpec
from ...agents.factory import make_agents
from ...errors import explain
from ...msg import Queued
from ...records import Chunk, Observation, Outcome, no_floats
from .. import convert
from ..link import SIM_TIMEOUT_S, await_description
from ..session import ACTION, HEARTBEAT_S, OBSERVATION, QUEUED, STATUS, Every, Session, inside

SERVICES = {Outcome.ENDED: "end_episode", Outcome.DISCARDED: "discard_episode", Outcome.REDO: "redo_episode"}


@dataclass(frozen=True)
class Config:
    agent: AgentSpec
    sims: list[str] = field(default_factory=list)  # namespaces; none means the node's own
    run_id: str = ""
    sim_timeout_s: float = SIM_TIMEOUT_S


class Driver:
    """Answers one sim. It never infers twice for a step: a repeat gets the answer that was sent before."""

    def __init__(self, session: Session, namespace: str, has_person: bool, shares_node: bool) -> None:
        self._session = session
        self._actions, self._status = session.publisher(ACTION, namespace), session.publisher(STATUS, namespace)
        services = SERVICES if has_person else {}
        self._controls = {key: session.node.create_client(Trigger, inside(namespace, s)) for key, s in services.items()}
        self._queued = session.publisher(QUEUED, namespace) if shares_node else None
        self._answer: Any = None
        self.agent: Agent | None = None
        session.subscribe(OBSERVATION, self._on_observation, namespace)

    def report(self) -> None:
        assert self.agent is not None
        self._status.publish(self._session.status("agent", needs_images=self.agent.needs_images))

    def _on_observation(self, message: Any, info: dict[str, Any]) -> None:
        if self.agent is None or not message.action_due:
            return
        known = self._answer is not None and self._answer.episode_id == message.episode_id
        if not known or message.step > self._answer.step:
            if self._queued and info["received_timestamp"]:
                waited_ms = (time.time_ns() - info["received_timestamp"]) / 1e6
                self._queued.publish(Queued(episode_id=message.episode_id, step=message.step, waited_ms=waited_ms))
            chunk = self._decide(self.agent, convert.observation_record(message), known)
            if chunk is None:
                return
            self._answer = convert.chunk_message(chunk)
        self._actions.publish(self._answer)

    def _decide(self, agent: Agent, observation: Observation, known: bool) -> Chunk | None:
        address = self._session.instance_id, observation.episode_id, observation.step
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


def run(session: Session, config: Config) -> int:
    namespaces = config.sims or [session.namespace]
    has_person, shared = config.agent.kind == "teleop", len(namespaces) > 1
    drivers = [Driver(session, namespace, has_person, shared) for namespace in namespaces]
    description = await_description(session, namespaces[0], config.run_id, config.sim_timeout_s)
    if description is None:
        return 0
    for driver, agent in zip(drivers, make_agents(config.agent, description, len(drivers)), strict=True):
        driver.agent = agent
    heartbeat = Every(HEARTBEAT_S)
    while session.running:
        if heartbeat():
            for driver in drivers:
                driver.report()
        session.spin(0.1)
    return 0
