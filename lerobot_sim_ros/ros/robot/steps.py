"""The sim without a robot profile: in lockstep one command is one step, and in real time the newest wins."""

from typing import override

from ... import msg
from ...core.records import Observation
from .. import convert
from ..node import ACTION
from . import graph
from .clock import CLOCK
from .commands import StandardCommands
from .pacing import Pacing, SimParts


class StepPacing(Pacing):
    """Takes `ActionChunk`s too."""

    def __init__(self, parts: SimParts) -> None:
        super().__init__(parts)
        self._clock = parts.clock
        chunks = self._node.subscribe(ACTION, self._on_action)
        self._commands = StandardCommands(self._node, self._machine, self._robot, parts.joy_map, parts.in_run)
        self.command_topics, self.actions = [*self._commands.topics.values(), chunks.topic_name], []

    @override
    def cameras_wanted(self, step: int) -> set[str]:
        return self._topics.cameras_wanted()

    @override
    def on_step(self, observation: Observation) -> None:
        self._commands.expect_answer(observation)
        if observation.action_due or not self._commands.counts_steps:
            self._topics.publish(observation)
        if self._clock:
            self._clock.begin_step(observation.stamp_ns)

    @override
    def on_wait(self, observation: Observation) -> None:
        if self._clock and self._clock.is_read:  # a node on sim time needs time to pass, and fresh data, to begin
            self._topics.publish(observation)
            self._clock.begin_step(observation.stamp_ns)

    @override
    def look_around(self) -> None:
        if self._clock:
            self._clock.greet_newcomers()
        if now := self._machine.current:
            self._topics.greet_newcomers(now, self._commands.step_counters)

    @override
    def counts_commands(self) -> bool:
        return self._commands.must_keep_count()

    @override
    def findings(self) -> list[str]:
        if self._robot.description.mode != "lockstep":
            return []
        commanders = graph.participants(self.commanders())
        timed = [x for x in graph.subscribers(self._node, [CLOCK.name]) if graph.participants([x]) <= commanders]
        if not timed:
            return []
        return [f"{graph.node_names(timed)} is on sim time. If it runs on a timer, give its rate as --sim.command_hz."]

    def _on_action(self, message: msg.ActionChunk) -> None:
        self._commands.forget_driver()
        self._machine.submit(convert.chunk_record(message))
