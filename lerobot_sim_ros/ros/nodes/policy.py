"""Implements the policy node, which answers the sims' observations with the actions of an agent, such as a policy.

Each batch of sims gets its own instance of the agent.
"""

import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import batched

from std_srvs.srv import Trigger

from ... import msg
from ...agents.agent_kind import AgentKind
from ...agents.base import BatchAgent
from ...agents.hosting.roster import AgentLoader
from ...agents.hosting.turns import BatchCollector, Turn
from ...agents.kinds import kind_named
from ...core.episode import messages
from ...core.episode.records import Outcome
from ...core.run.agent_spec import Origin
from ...core.run.spec import SIM_TIMEOUT_S
from ...core.settings import Json
from .. import convert
from ..clients.sim_client import await_description
from ..node import (
    ACTION,
    BATCH,
    CONTROLS,
    FIRST_HEARTBEAT_S,
    HEARTBEAT_S,
    OBSERVATION,
    QUEUED,
    STATUS,
    WANTED_AGENT,
    Every,
    MessageInfo,
    RosNode,
    inside,
)

NOTABLE_WAIT_MS = 1.0  # Reporting a shorter wait would take longer than the wait itself.


@dataclass(frozen=True)
class Config:
    """Holds the policy node's ROS parameters."""

    kind: str  # The kind of agent, as named in agents.kinds.KINDS.
    options: Json = field(default_factory=dict)  # The settings of that kind of agent.
    sims: tuple[str, ...] = ()  # The sims' namespaces, batch by batch. Empty means the node's own namespace.
    run_id: str = ""
    sim_timeout_s: float = SIM_TIMEOUT_S
    lanes: int = 1  # The number of inferences that can run at the same time.
    others: tuple[Json, ...] = ()  # The settings of the run's further agents, which are of the same kind.


class Lane:
    """Runs queued inference calls one after the other, optionally on its own thread.

    It publishes the policy node's heartbeat between the calls. So a missing heartbeat means that a call is slow.
    """

    def __init__(self, has_thread: bool) -> None:
        self.responders: list[Responder] = []
        self._heartbeat = Every(HEARTBEAT_S, FIRST_HEARTBEAT_S)
        self._turns: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, daemon=True) if has_thread else None
        self._error: Exception | None = None

    def submit(self, turn: Callable[[], None]) -> None:
        """Queue an inference call, to run after the calls that are already queued."""
        self._turns.put(turn)

    def poll(self) -> None:
        """Run the queued calls, or start the thread that runs them, and re-raise any error from that thread.

        Call this repeatedly from the node's main thread.
        """
        if self._error:
            raise self._error
        if self._thread is None:
            for _ in range(max(1, self._turns.qsize())):
                self._next(0)
        elif self._thread.ident is None:
            self._thread.start()

    def _work(self) -> None:
        try:
            while True:
                self._next(FIRST_HEARTBEAT_S)
        except Exception as error:
            self._error = error

    def _next(self, wait_s: float) -> None:
        with suppress(queue.Empty):
            self._turns.get(timeout=wait_s)()
        if self._heartbeat():
            for responder in self.responders:
                responder.report(may_block=True)


class Responder:
    """Answers the observations of one batch of sims with an agent's actions."""

    def __init__(
        self, node: RosNode, namespaces: Sequence[str], lane: Lane, has_person: bool, shared: bool, takes_turns: bool
    ) -> None:
        """Subscribe to the observations of the sims in these namespaces, and create the publishers for their actions.

        Args:
            has_person: The agent is a person, who can also end, discard and redo episodes.
            shared: The node serves several sims, so a step may have to wait for other sims.
            takes_turns: The node has several agents, and loads one at a time.
        """
        self._node, self._lane, self._takes_turns = node, lane, takes_turns
        self._collector = BatchCollector(len(namespaces), node.instance_id)
        self._received_ns = [0] * len(namespaces)
        self._actions = [node.publisher(ACTION, name) for name in namespaces]
        self._statuses = [node.publisher(STATUS, name) for name in namespaces]
        self._queued = [node.publisher(QUEUED, name) for name in namespaces if shared]
        services = CONTROLS if has_person else {}
        self._controls = {
            key: node.rclpy_node.create_client(Trigger, inside(namespaces[0], name)) for key, name in services.items()
        }
        self._agent: BatchAgent | None = None
        self._status: Json = {}
        self.wanted: str | None = None  # The agent that the next episode needs, if a different agent is loaded.
        lane.responders.append(self)
        for row, name in enumerate(namespaces):
            node.subscribe(OBSERVATION, partial(self._on_observation, row), name)
            if takes_turns:
                node.subscribe(WANTED_AGENT, lambda message: self._request_agent(message.data), name)
        if len(namespaces) > 1:
            node.subscribe(BATCH, self._on_batch, namespaces[0])

    def set_agent(self, agent: BatchAgent, name: str) -> None:
        """Answer all further observations with this agent."""
        self._agent, self._status = agent, {"needs_images": agent.needs_images, "agent": name}
        self.wanted = None

    def pause(self, waiting_for: str, is_compiling: bool) -> None:
        """Release the agent so that it can be unloaded, and publish what the node is waiting for."""
        self._agent, self._status = None, {"waiting_for": waiting_for, "is_compiling": is_compiling}
        self.report()

    def report(self, may_block: bool = False) -> None:
        """Publish the policy node's heartbeat, which says that the agent is ready or else what it is waiting for.

        Episodes are started only once the agent is ready. If several sims share the agent, each heartbeat also makes
        them wait longer for an action before they time out. With `may_block`, the agent may first try to get ready, for
        example by connecting to its policy server.
        """
        agent = self._agent
        waits_for = agent.waiting_for(may_block) if agent else ""
        status = self._node.status("agent", **({"waiting_for": waits_for} if waits_for else self._status))
        for publisher in self._statuses:
            publisher.publish(status)

    def _request_agent(self, name: str) -> None:
        self.wanted = None if name == self._status.get("agent") else name

    def _on_batch(self, message: msg.Batch) -> None:
        self._collector.on_batch(message.episode_ids)
        self._submit_if_complete()

    def _on_observation(self, row: int, message: msg.Observation, info: MessageInfo) -> None:
        if self._agent is None or not (message.action_due or message.terminated or message.truncated):
            return
        if self._takes_turns and message.key.agent != self._status["agent"]:
            if message.action_due:  # This happens after a restart of this node. The sim will repeat the observation.
                self._request_agent(message.key.agent)
            return
        observation = messages.observation_record(message)
        if answer := self._collector.on_observation(row, observation):
            self._actions[row].publish(convert.chunk_message(answer))
        elif self._collector.latest(row) is observation:
            self._received_ns[row] = info["received_timestamp"] or time.time_ns()
            self._submit_if_complete()

    def _submit_if_complete(self) -> None:
        if turn := self._collector.take():
            self._lane.submit(partial(self._answer, turn))

    def _answer(self, turn: Turn) -> None:
        # Without an agent, these episodes have ended in an error, and the run has moved on to the next agent.
        if (agent := self._agent) is None:
            return
        now_ns = time.time_ns()
        for publisher, asked, received_ns in zip(self._queued, turn.observations, self._received_ns, strict=False):
            if asked and (waited_ms := (now_ns - received_ns) / 1e6) > NOTABLE_WAIT_MS:
                publisher.publish(msg.Queued(episode_id=asked.episode_id, step=asked.step, waited_ms=waited_ms))
        answers = self._collector.answer(turn, agent)
        # The job must learn that the agent is not ready before the error reaches it.
        if agent.waiting_for(may_block=False):
            self.report()
        for row, answer in answers.items():
            if isinstance(answer, Outcome):
                self._controls[answer].call_async(Trigger.Request())
            else:
                self._actions[row].publish(convert.chunk_message(answer))


def run(node: RosNode, config: Config) -> int:
    """Load the agents once a sim is up, and answer observations until the node is stopped. Return the exit code."""
    namespaces = config.sims or (node.namespace,)
    specs = [kind_named(config.kind).from_options(options) for options in (config.options, *config.others)]
    rows, shared = specs[0].rows, len(namespaces) > 1
    lanes = [Lane(has_thread=config.lanes > 1) for _ in range(config.lanes)]
    has_person = specs[0].origin is Origin.PERSON
    responders = [
        Responder(node, names, lanes[number % len(lanes)], has_person, shared, takes_turns=len(specs) > 1)
        for number, names in enumerate(batched(namespaces, rows))
    ]
    description = await_description(node, namespaces[0], config.run_id, config.sim_timeout_s)
    if description is None:
        return 0
    by_name = {spec.name: spec for spec in specs}
    roster = AgentLoader(by_name, description, len(responders), len(lanes))
    for spec in reversed(specs):  # Check each agent by loading it, and leave the first one in memory.
        if node.running:
            with _loading(spec, roster, responders):
                roster.check(spec.name)
    spin = node.spin_all if rows > 1 else node.spin
    while node.running:
        for lane in lanes:
            lane.poll()
        spin(0.1)
        if name := next((responder.wanted for responder in responders if responder.wanted), None):
            with _loading(by_name[name], roster, responders):
                roster.load(name)
            for responder in responders:
                responder.report()
    # With several lanes, a thread may still be using an agent. That agent's fork ends with this process anyway.
    if len(lanes) == 1:
        roster.close()
    return 0


@contextmanager
def _loading(spec: AgentKind, roster: AgentLoader, responders: Sequence[Responder]) -> Iterator[None]:
    """Stop answering observations while the `with` block loads an agent, and then answer with the new agent.

    If the agent needs compiling, a thread keeps publishing heartbeats meanwhile, so that no timeout expires.
    """
    is_loaded = threading.Event()

    def keep_reporting() -> None:
        while not is_loaded.wait(HEARTBEAT_S):
            for responder in responders:
                responder.report()

    waiting_for = f"{spec.name or 'the agent'} to {'compile' if spec.footprint.compiles else 'load'}"
    if spec.origin is Origin.PERSON:
        waiting_for = "the teleoperator to connect"
    for responder in responders:
        responder.pause(waiting_for, spec.footprint.compiles)
    reporter = threading.Thread(target=keep_reporting, daemon=True)
    if spec.footprint.compiles:
        reporter.start()
    try:
        yield
    finally:
        is_loaded.set()
    if spec.footprint.compiles:
        reporter.join()
    for responder, agent in zip(responders, roster.agents, strict=True):
        responder.set_agent(agent, spec.name)
