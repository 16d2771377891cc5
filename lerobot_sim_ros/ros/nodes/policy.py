"""The policy node: one agent for each batch of sims that it serves."""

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
from ...agents.hosting.roster import Roster
from ...agents.hosting.turns import Turn, TurnTaker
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

SERVICES = {Outcome.ENDED: "end_episode", Outcome.DISCARDED: "discard_episode", Outcome.REDO: "redo_episode"}
NOTABLE_WAIT_MS = 1.0  # a shorter one costs more to report than it lasted


@dataclass(frozen=True)
class Config:
    """The policy node's parameters."""

    kind: str  # a key of agents.kinds.KINDS
    options: Json = field(default_factory=dict)  # the fields of that kind
    sims: tuple[str, ...] = ()  # namespaces, batch by batch; none means the node's own
    run_id: str = ""
    sim_timeout_s: float = SIM_TIMEOUT_S
    lanes: int = 1  # inferences at once
    others: tuple[Json, ...] = ()  # the options of the run's further agents, which are of the same kind


class Lane:
    """Runs turns one after the other, with a heartbeat between them. So silence means that one is taking long."""

    def __init__(self, has_thread: bool) -> None:
        self.drivers: list[Driver] = []
        self._heartbeat = Every(HEARTBEAT_S, FIRST_HEARTBEAT_S)
        self._turns: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, daemon=True) if has_thread else None
        self._error: Exception | None = None

    def submit(self, turn: Callable[[], None]) -> None:
        """Queue a call, after those that came before."""
        self._turns.put(turn)

    def tend(self) -> None:
        """Call from the node's own thread, again and again."""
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
            for driver in self.drivers:
                driver.report(may_block=True)


class Driver:
    """Answers the sims of one batch."""

    def __init__(
        self, node: RosNode, namespaces: Sequence[str], lane: Lane, has_person: bool, shared: bool, takes_turns: bool
    ) -> None:
        """`shared`: the node has several sims, so a step may wait for others. `takes_turns`: it has several agents."""
        self._node, self._lane, self._takes_turns = node, lane, takes_turns
        self._taker = TurnTaker(len(namespaces), node.instance_id)
        self._received_ns = [0] * len(namespaces)
        self._actions = [node.publisher(ACTION, name) for name in namespaces]
        self._statuses = [node.publisher(STATUS, name) for name in namespaces]
        self._queued = [node.publisher(QUEUED, name) for name in namespaces if shared]
        services = SERVICES if has_person else {}
        self._controls = {
            key: node.rclpy_node.create_client(Trigger, inside(namespaces[0], name)) for key, name in services.items()
        }
        self._agent: BatchAgent | None = None
        self._status: Json = {}
        self.wanted: str | None = None  # the name of the agent that the next episode needs, if that is another
        lane.drivers.append(self)
        for row, name in enumerate(namespaces):
            node.subscribe(OBSERVATION, partial(self._on_observation, row), name)
            if takes_turns:
                node.subscribe(WANTED_AGENT, lambda message: self._want(message.data), name)
        if len(namespaces) > 1:
            node.subscribe(BATCH, self._on_batch, namespaces[0])

    def take_on(self, agent: BatchAgent, name: str) -> None:
        """From now on, answer with this agent."""
        self._agent, self._status = agent, {"needs_images": agent.needs_images, "agent": name}
        self.wanted = None

    def pause(self, waiting_for: str, is_compiling: bool) -> None:
        """Let go of the agent, and say why there is none."""
        self._agent, self._status = None, {"waiting_for": waiting_for, "is_compiling": is_compiling}
        self.report()

    def report(self, may_block: bool = False) -> None:
        """Publish the heartbeat, which tells a job that the agent is ready and a sim that it is worth the wait."""
        agent = self._agent
        lack = agent.waiting_for(may_block) if agent else ""
        status = self._node.status("agent", **({"waiting_for": lack} if lack else self._status))
        for publisher in self._statuses:
            publisher.publish(status)

    def _want(self, name: str) -> None:
        self.wanted = None if name == self._status.get("agent") else name

    def _on_batch(self, message: msg.Batch) -> None:
        self._taker.on_batch(message.episode_ids)
        self._submit_if_complete()

    def _on_observation(self, row: int, message: msg.Observation, info: MessageInfo) -> None:
        if self._agent is None or not (message.action_due or message.terminated or message.truncated):
            return
        if self._takes_turns and message.key.agent != self._status["agent"]:
            if message.action_due:  # as after this node's restart; the sim will ask again
                self._want(message.key.agent)
            return
        observation = messages.observation_record(message)
        if answer := self._taker.on_observation(row, observation):
            self._actions[row].publish(convert.chunk_message(answer))
        elif self._taker.latest(row) is observation:
            self._received_ns[row] = info["received_timestamp"] or time.time_ns()
            self._submit_if_complete()

    def _submit_if_complete(self) -> None:
        if turn := self._taker.take():
            self._lane.submit(partial(self._answer, turn))

    def _answer(self, turn: Turn) -> None:
        if (agent := self._agent) is None:  # the turn's episodes ended in an error, and the run has moved on
            return
        now_ns = time.time_ns()
        for publisher, asked, received_ns in zip(self._queued, turn.observations, self._received_ns, strict=False):
            if asked and (waited_ms := (now_ns - received_ns) / 1e6) > NOTABLE_WAIT_MS:
                publisher.publish(msg.Queued(episode_id=asked.episode_id, step=asked.step, waited_ms=waited_ms))
        answers = self._taker.answer(turn, agent)
        if agent.waiting_for(may_block=False):  # the job must know that before it hears of the error
            self.report()
        for row, answer in answers.items():
            if isinstance(answer, Outcome):
                self._controls[answer].call_async(Trigger.Request())
            else:
                self._actions[row].publish(convert.chunk_message(answer))


def run(node: RosNode, config: Config) -> int:
    """Make the agents once a sim has described itself, and answer until told to stop. Returns the exit code."""
    namespaces = config.sims or (node.namespace,)
    specs = [kind_named(config.kind).from_options(options) for options in (config.options, *config.others)]
    rows, shared = specs[0].rows, len(namespaces) > 1
    lanes = [Lane(has_thread=config.lanes > 1) for _ in range(config.lanes)]
    drivers = [
        Driver(
            node,
            names,
            lanes[number % len(lanes)],
            specs[0].origin is Origin.PERSON,
            shared,
            takes_turns=len(specs) > 1,
        )
        for number, names in enumerate(batched(namespaces, rows))
    ]
    description = await_description(node, namespaces[0], config.run_id, config.sim_timeout_s)
    if description is None:
        return 0
    by_name = {spec.name: spec for spec in specs}
    roster = Roster(by_name, description, len(drivers), len(lanes))
    for spec in reversed(specs):  # loading checks each, and leaves the first in memory
        if node.running:
            with _loading(spec, roster, drivers, f"the check of {spec.name or 'the agent'}"):
                roster.check(spec.name)
    spin = node.spin_all if rows > 1 else node.spin
    while node.running:
        for lane in lanes:
            lane.tend()
        spin(0.1)
        if name := next((driver.wanted for driver in drivers if driver.wanted), None):
            with _loading(by_name[name], roster, drivers, f"{name} to load"):
                roster.load(name)
            for driver in drivers:
                driver.report()
    if len(lanes) == 1:  # else a lane's thread may be using an agent, whose fork ends with this process
        roster.close()
    return 0


@contextmanager
def _loading(spec: AgentKind, roster: Roster, drivers: Sequence[Driver], waiting_for: str) -> Iterator[None]:
    """The drivers have no agent within the block. While one compiles, they keep saying so, and no time limit runs."""
    is_loaded = threading.Event()

    def keep_reporting() -> None:
        while not is_loaded.wait(HEARTBEAT_S):
            for driver in drivers:
                driver.report()

    for driver in drivers:
        driver.pause(
            f"{spec.name or 'the agent'} to compile" if spec.footprint.compiles else waiting_for,
            spec.footprint.compiles,
        )
    reporter = threading.Thread(target=keep_reporting, daemon=True)
    if spec.footprint.compiles:
        reporter.start()
    try:
        yield
    finally:
        is_loaded.set()
    if spec.footprint.compiles:
        reporter.join()
    for driver, agent in zip(drivers, roster.agents, strict=True):
        driver.take_on(agent, spec.name)
