"""Implements the sim node, which runs the episodes. Its only thread owns the simulator and the OpenGL context."""

import gc
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import ClassVar

from std_srvs.srv import Trigger

from ... import msg
from ...core.episode.caveats import DARKER
from ...core.episode.records import Episode, EpisodeKey, Observation, Outcome, ResetReply, ResetRequest
from ...core.episode.units import episode_problem
from ...core.errors import UsageError
from ...core.run.allowances import refuse_unless_allowed
from ...core.run.spec import RunSpec
from ...core.settings import Json
from ...sim.episode.hooks import Hooks, Timing
from ...sim.episode.machine import EpisodeMachine
from ...sim.opening import open_simulator
from ...sim.simulator import LerobotSimulator
from ...srv import ResetEpisode
from .. import convert
from ..heartbeat import Heartbeat
from ..node import (
    ACCEPTED,
    CONTROLS,
    DESCRIPTION,
    EPISODE,
    FIRST_HEARTBEAT_S,
    HEARTBEAT_S,
    OBSERVATION,
    PROGRESS,
    QUEUED,
    STATUS,
    Every,
    RosNode,
)
from ..parameters import missing_parameter
from ..robot_side import RobotSide
from ..transport import claim_namespace, current_domain, namespace_taken_error

SPIN_INTERVAL_S = 0.02  # The longest time for which the sim plays a chunk without handling its messages.
HOUSEKEEPING_S = 0.25


@dataclass(frozen=True)
class Config:
    """Holds the sim node's ROS parameters.

    The seed, latency, step limit and `conditions` (changes to the world, such as a moved camera) apply only to a sim
    that was started on its own. An evaluation or a recording sends them in each reset request instead.
    """

    NAMES: ClassVar = {
        "run.benchmark.simulator": "benchmark",
        "run.benchmark.realtime": "timing.realtime",
        "run.benchmark.speed": "timing.speed",
        "run.resources.timeout_s": "timing.timeout_s",
        "await_agent": "timing.await_agent",
        "run.benchmark.privileged": "privileged",
        "run.benchmark.max_episode_steps": "max_episode_steps",
        "run.benchmark.joy_map": "joy_map",
        "run.episodes.seed": "seed",
        "run.conditions.latencies_ms": "latency_ms",
        "run.conditions.conditions": "conditions",
        "run.allowed": "allow",
    }

    run: RunSpec
    run_id: str = ""  # Empty for a standalone sim, which publishes /clock and offers next_episode.
    controls: bool = True  # Offer the services that end, discard and redo an episode. Scored runs must not.
    echo_actions: bool = False  # Publish accepted_action, for a bag writer.
    agents: Json = field(default_factory=lambda: {"": {"kind": "external"}})  # Each agent's summary, by its name.
    await_agent: bool = False  # The agent is the user's node, which may start later than the sim.
    checks_units: bool = False  # Check the agent's actions for wrong units, because nothing else shows its units.
    shared_agent: bool = False  # The agent also serves other sims, and reports the resulting waits on `queued`.
    batch_size: int = 1  # The agent's batch size.
    siblings: tuple[str, ...] = ()  # The namespaces of further sims in this process.
    number: int = 0  # The index among the run's sim processes, which spreads them over the machine's GPUs.
    agent_log: str = "agent.log"  # The file for the output of --agent_command.


class SimNode:
    """Connects the state machine that runs the episodes to the ROS topics and services in docs/interface.md."""

    def __init__(
        self, node: RosNode, config: Config, simulator: LerobotSimulator, clock: Callable[[], float] = time.monotonic
    ) -> None:
        """Create the sim's topics and services. All timeouts and waits for the agent use `clock`, in seconds."""
        self._node, self._config, self._simulator = node, config, simulator
        benchmark = config.run.benchmark
        mode = "realtime" if benchmark.realtime else "lockstep"
        self._description = replace(
            simulator.description,
            instance_id=node.instance_id,
            run_id=config.run_id,
            mode=mode,
            agents=config.agents,
            conditions=simulator.expand_conditions(config.run.conditions.conditions),
        )
        self._observations, self._episodes = node.publisher(OBSERVATION), node.publisher(EPISODE)
        accepted = node.publisher(ACCEPTED) if config.echo_actions else None
        hooks = Hooks(
            self._on_observation,
            self._on_episode,
            on_chunk=(lambda chunk: accepted.publish(convert.chunk_message(chunk))) if accepted else lambda _: None,
            on_wait=lambda observation: self._robot.pacing.on_wait(observation),
            before_step=lambda: self._robot.pacing.before_step(),
            cameras_wanted=lambda step: self._robot.pacing.cameras_wanted(step),
            commands_are_counted=lambda: self._robot.pacing.counts_commands(),
            explain_wait=lambda: "".join(f"\n  {line}" for line in self._robot.findings(with_log=False)),
            check_end=self._check_end,
            may_end=lambda: self._robot.may_end(),
        )
        timeout_s, threshold = config.run.resources.timeout_s * config.batch_size, config.run.conditions.queue_threshold
        timing = Timing(
            benchmark.realtime, benchmark.speed, timeout_s, config.await_agent, threshold, config.run.has_ticks
        )
        self._machine = machine = EpisodeMachine(simulator, timing, hooks, clock, in_run=bool(config.run_id))
        # Subscribe to this before the actions, because each wait is reported before its action is sent.
        if config.shared_agent:
            node.subscribe(QUEUED, lambda note: machine.record_queue_wait(note.episode_id, note.step, note.waited_ms))
        self._robot: RobotSide = RobotSide(node, config.run, simulator, self._description, machine, config.agent_log)
        self._heartbeat = Heartbeat(node, self._description, machine, self._robot)
        node.subscribe(PROGRESS, lambda message: machine.on_recorder_progress(convert.progress_record(message)))
        node.subscribe(STATUS, self._on_status)
        node.rclpy_node.create_service(ResetEpisode, "reset", self._on_reset)
        if config.controls:
            for outcome, name in CONTROLS.items():
                node.rclpy_node.create_service(Trigger, name, partial(self._on_control, outcome))
        if not config.run_id:
            node.rclpy_node.create_service(Trigger, "next_episode", self._on_next_episode)
        self._keys = (
            EpisodeKey(*task, index, config.run.episodes.seed + index)
            for index in count()
            for task in self._description.tasks
        )
        self._redo: EpisodeKey | None = None
        self._housekeeping, self._beat = Every(HOUSEKEEPING_S), Every(HEARTBEAT_S - 0.05, FIRST_HEARTBEAT_S)
        node.publisher(DESCRIPTION).publish(convert.description_message(self._description))

    def tick(self) -> float:
        """Step the simulator if a step is due. Return how many seconds the caller may wait before the next call."""
        if self._housekeeping():
            self._robot.poll_graph()
            if self._beat():
                self._heartbeat.beat()
        return min(self._robot.tick(), self._machine.tick())

    def stop(self) -> None:
        """Abort the running episode, if there is one."""
        self._machine.stop(Outcome.ABORTED)

    def close(self) -> None:
        """Stop the user's node if this sim started it, and release `/clock`."""
        self._robot.close()

    def _on_observation(self, observation: Observation, repeat: bool) -> None:
        if not repeat:
            self._heartbeat.on_step(observation.stamp_ns)
            if observation.step == 0 and self._simulator.may_be_darker:
                self._machine.add_caveat(DARKER)
            self._robot.on_step(observation)
        if observation.action_due or observation.time_step.done or self._has_other_subscribers():
            self._observations.publish(convert.observation_message(observation, self._robot.frames.camera))

    def _check_end(self, is_trial: bool) -> None:
        log, allowed = self._machine.log, self._config.run.allowed
        if self._config.checks_units and log and not log.has_succeeded:
            problem = episode_problem(self._description, log.agent_actions, log.first_vectors)
            refuse_unless_allowed("units", allowed, problem)
        if not (is_trial or self._config.controls):
            self._simulator.require_scorable(allowed)

    def _on_episode(self, episode: Episode) -> None:
        self._episodes.publish(convert.episode_message(episode))
        self._robot.on_end(episode)

    def _has_other_subscribers(self) -> bool:
        return not self._machine.has_policy_node or self._observations.get_subscription_count() > 1

    def _on_status(self, message: msg.Status) -> None:
        if message.role == "agent" and self._config.shared_agent:
            self._machine.extend_action_timeout(2 * HEARTBEAT_S)
        # The namespace lock covers only this machine. A sim elsewhere is found by its status, and the newer sim exits.
        is_other_sim = message.role == "sim" and message.instance_id != self._node.instance_id
        if is_other_sim and message.uptime_s > time.monotonic() - self._node.started_at:
            raise namespace_taken_error(self._node.namespace)

    def _reset(self, request: ResetRequest) -> ResetReply:
        if not self._config.run_id:
            run, key, conditions = self._config.run, request.key, self._description.conditions
            key = replace(key, latency_ms=key.latency_ms or run.conditions.latencies_ms[0])
            key = replace(key, condition=key.condition or conditions[key.episode_index % len(conditions)])
            request = replace(request, key=key, max_steps=request.max_steps or run.benchmark.max_episode_steps or 0)
        return self._machine.reset(request)

    def _on_reset(self, request: ResetEpisode.Request, response: ResetEpisode.Response) -> ResetEpisode.Response:
        reply = self._reset(convert.request_record(request))
        response.episode_id, response.refusal = reply.episode_id, reply.refusal
        return response

    def _on_next_episode(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        key, self._redo = self._redo or next(self._keys), None
        reply = self._reset(ResetRequest(key))
        now = self._machine.current
        response.success, response.message = not reply.refusal, reply.refusal or str(now.key if now else key)
        return response

    def _on_control(self, outcome: Outcome, request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        now = self._machine.current
        response.success, response.message = self._machine.stop(outcome), "No episode is running"
        if now:
            response.message = f"{now.key}: {outcome}"
            if outcome is Outcome.REDO and not self._config.run_id:
                self._redo = now.key
                return self._on_next_episode(request, response)
        return response


def run(node: RosNode, config: Config) -> int:
    """Build the simulators, and serve episodes until the node is told to stop. Return the exit code."""
    benchmark = config.run.benchmark
    if not benchmark.simulator.sim:
        raise missing_parameter("benchmark.sim")
    if (domain_id := config.run.robot.domain_id) not in (None, current_domain()):
        raise UsageError(f"This sim is configured for a ROS domain of its own: set ROS_DOMAIN_ID={domain_id}.")
    with ExitStack() as stack:
        sims = []
        for each in (node, *map(node.sibling, config.siblings)):
            stack.enter_context(claim_namespace(each.namespace))
            simulator = open_simulator(benchmark.simulator, benchmark.privileged, config.batch_size, config.number)
            stack.callback(simulator.close)  # Otherwise EGL prints tracebacks at exit.
            simulator.verify_fps(config.run.allowed)
            sims.append(stack.enter_context(closing(SimNode(each, config, simulator))))
        if not config.run_id:
            name, where = benchmark.simulator.type, node.namespace
            print(f"{name} is up in {where}. {where}/next_episode starts an episode.", flush=True)
        gc.freeze()  # LIBERO runs a full garbage collection at each reset, which this makes faster.
        # A sim that cannot keep up with real time spins only once per step, so that spin must handle all messages to
        # reach the newest command.
        spin = node.spin_all if config.siblings or benchmark.realtime else node.spin
        spin_is_due = Every(SPIN_INTERVAL_S)
        while node.running:
            idle = min(sim.tick() for sim in sims)
            if idle or benchmark.realtime or spin_is_due():
                spin(min(idle, HOUSEKEEPING_S))
        for sim in sims:
            sim.stop()
    return 0
