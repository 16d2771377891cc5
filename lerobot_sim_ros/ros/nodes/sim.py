"""The sim node: one thread that owns the simulator, its GL context and the episode contract."""

import time
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rosgraph_msgs.msg import Clock
from std_srvs.srv import Trigger

from ...files import shipped
from ...records import Benchmark, EpisodeKey, Observation, Outcome, ResetReply, ResetRequest
from ...sim.machine import EpisodeMachine, Timing
from ...sim.simulator import LerobotSimulator, open_simulator
from ...srv import ResetEpisode
from .. import convert
from ..session import (
    ACCEPTED,
    ACTION,
    DESCRIPTION,
    EPISODE,
    HEARTBEAT_S,
    OBSERVATION,
    PROGRESS,
    QUEUED,
    STATUS,
    Every,
    Session,
    Topic,
)
from ..standard_commands import StandardCommands
from ..standard_topics import StandardTopics
from ..transport import claim_namespace, second_sim

DEAF_S = 0.02  # the longest that a chunk runs without looking at its messages
HOUSEKEEPING_S = 0.25
CONTROLS = {"end_episode": Outcome.ENDED, "discard_episode": Outcome.DISCARDED, "redo_episode": Outcome.REDO}


@dataclass(frozen=True)
class Config:
    benchmark: Benchmark
    timing: Timing = field(default_factory=Timing)
    privileged: bool = False
    run_id: str = ""  # empty for a sim alone, which publishes /clock and offers next_episode
    controls: bool = True  # the services that end, discard and redo an episode; a score must not have them
    seed: int = 1000  # for next_episode
    latency_ms: float = 0.0  # for a reset that names none, like the following
    max_episode_steps: int = 0
    joy_map: str = ""
    echo_actions: bool = False  # publish accepted_action, for a bag writer
    agent: dict[str, Any] = field(default_factory=lambda: {"kind": "external"})  # who drives, for bags and datasets
    shared_agent: bool = False  # the agent serves other sims too, and says on `queued` how long that took
    allow: list[str] = field(default_factory=list)


class SimNode:
    def __init__(self, session: Session, config: Config, simulator: LerobotSimulator) -> None:
        self._session, self._config, node = session, config, session.node
        mode = "realtime" if config.timing.realtime else "lockstep"
        settings = {**simulator.description.settings, "agent": config.agent}
        self._description = replace(
            simulator.description, instance_id=session.instance_id, run_id=config.run_id, mode=mode, settings=settings
        )
        self._observations, self._status = session.publisher(OBSERVATION), session.publisher(STATUS)
        episodes = session.publisher(EPISODE)
        accepted = session.publisher(ACCEPTED) if config.echo_actions else None
        self._standard = StandardTopics(session, self._description, simulator.calibrate)
        self._machine = machine = EpisodeMachine(
            simulator,
            config.timing,
            self._publish,
            lambda episode: episodes.publish(convert.episode_message(episode)),
            self._standard.images_wanted,
            on_chunk=(lambda chunk: accepted.publish(convert.chunk_message(chunk))) if accepted else lambda _: None,
            in_run=bool(config.run_id),
            driver_counts_steps=lambda: self._commands.must_keep_count(),
        )
        if config.shared_agent:  # before the actions, since each note is sent before its answer
            session.subscribe(QUEUED, lambda note: machine.discount(note.episode_id, note.step, note.waited_ms))
        session.subscribe(ACTION, self._on_action)
        session.subscribe(PROGRESS, lambda message: machine.hear(convert.progress_record(message)))
        session.subscribe(STATUS, self._on_status)
        joy_map = Path(config.joy_map) if config.joy_map else shipped("config/joy.yaml")
        self._commands: StandardCommands = StandardCommands(
            session, machine, self._description, joy_map, in_run=bool(config.run_id)
        )
        node.create_service(ResetEpisode, "reset", self._on_reset)
        for name, outcome in CONTROLS.items() if config.controls else ():
            node.create_service(Trigger, name, partial(self._on_control, outcome))
        self._diagnostics = session.publisher(Topic("/diagnostics", DiagnosticArray))
        self._clock = None if config.run_id else session.publisher(Topic("/clock", Clock))
        if not config.run_id:
            node.create_service(Trigger, "next_episode", self._on_next_episode)
        self._keys = (
            EpisodeKey(*task, index, config.seed + index) for index in count() for task in self._description.tasks
        )
        self._redo: EpisodeKey | None = None
        self._clock_readers = 0
        self._steps, self._stamp_ns, self._stepped_at = 0, 0, time.monotonic()
        self._counted = 0, time.monotonic()
        session.publisher(DESCRIPTION).publish(convert.description_message(self._description))

    def serve(self) -> None:
        listen, housekeeping, heartbeat = Every(DEAF_S), Every(HOUSEKEEPING_S), Every(HEARTBEAT_S - 0.05)
        while self._session.running:
            if housekeeping():
                if heartbeat():
                    self._report()
                if now := self._machine.current:
                    self._standard.greet_newcomers(now, self._commands.step_counters)
            idle = self._machine.tick()
            if idle or self._config.timing.realtime or listen():
                self._session.spin(min(idle, HOUSEKEEPING_S))
        self._machine.stop(Outcome.ABORTED)

    def _publish(self, observation: Observation, repeat: bool) -> None:
        if not repeat:
            self._commands.expect_answer(observation)
        self._observations.publish(convert.observation_message(observation))
        if repeat:
            return
        self._steps, self._stamp_ns, self._stepped_at = self._steps + 1, observation.stamp_ns, time.monotonic()
        if self._clock:
            self._clock.publish(Clock(clock=convert.stamp(observation.stamp_ns)))
        if observation.action_due or not self._commands.counts_steps:
            self._standard.publish(observation)

    def _report(self) -> None:
        now, (steps, then) = time.monotonic(), self._counted
        self._counted = self._steps, now
        waiting_for = self._machine.waiting_for if now - self._stepped_at > HEARTBEAT_S else ""
        self._status.publish(self._session.status("sim", waiting_for=waiting_for))
        if self._clock:
            known, self._clock_readers = self._clock_readers, self._clock.get_subscription_count()
            if self._clock_readers > known:
                self._clock.publish(Clock(clock=convert.stamp(self._stamp_ns)))
        if self._diagnostics.get_subscription_count():
            values = {
                "steps_per_second": f"{(self._steps - steps) / (now - then):.1f}",
                "waiting_for": waiting_for,
                "waited_s": f"{now - self._stepped_at:.1f}",
                "dropped_actions": str(self._machine.dropped_actions),
            }
            status = DiagnosticStatus(
                name=self._session.node.get_fully_qualified_name(),
                hardware_id=self._description.robot_type,
                message=f"waiting for {waiting_for}" if waiting_for else "running",
                values=[KeyValue(key=key, value=value) for key, value in values.items()],
            )
            message = DiagnosticArray(status=[status])
            message.header.stamp = convert.stamp(self._stamp_ns)
            self._diagnostics.publish(message)

    def _on_action(self, message: Any) -> None:
        self._commands.forget_driver()
        self._machine.submit(convert.chunk_record(message))

    def _on_status(self, message: Any) -> None:
        """A sim on another machine, which the claim on the namespace cannot see. The younger one leaves."""
        is_rival = message.role == "sim" and message.instance_id != self._session.instance_id
        if is_rival and message.uptime_s > time.monotonic() - self._session.started_at:
            raise second_sim(self._session.namespace)

    def _reset(self, request: ResetRequest) -> ResetReply:
        key = replace(request.key, latency_ms=request.key.latency_ms or self._config.latency_ms)
        return self._machine.reset(
            replace(request, key=key, max_steps=request.max_steps or self._config.max_episode_steps)
        )

    def _on_reset(self, request: Any, response: Any) -> Any:
        reply = self._reset(convert.request_record(request))
        response.episode_id, response.refusal = reply.episode_id, reply.refusal
        return response

    def _on_next_episode(self, _: Any, response: Any) -> Any:
        key, self._redo = self._redo or next(self._keys), None
        reply = self._reset(ResetRequest(key))
        response.success, response.message = not reply.refusal, reply.refusal or str(key)
        return response

    def _on_control(self, outcome: Outcome, request: Any, response: Any) -> Any:
        now = self._machine.current
        response.success, response.message = self._machine.stop(outcome), "No episode is running"
        if now:
            response.message = f"{now.key}: {outcome}"
            if outcome is Outcome.REDO and not self._config.run_id:
                self._redo = now.key
                return self._on_next_episode(request, response)
        return response


def run(session: Session, config: Config) -> int:
    with claim_namespace(session.namespace):
        simulator = open_simulator(config.benchmark, config.privileged)
        try:
            simulator.verify_fps(config.allow)
            node = SimNode(session, config, simulator)
            if not config.run_id:
                where = session.namespace
                print(f"{config.benchmark.type} is up in {where}. {where}/next_episode starts an episode.", flush=True)
            node.serve()
        finally:
            simulator.close()  # or EGL prints tracebacks at exit
    return 0
