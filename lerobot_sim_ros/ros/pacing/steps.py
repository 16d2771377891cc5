"""Publishes the steps and takes the commands of a sim that emulates no controllers.

In lockstep, each command advances the sim by one step. In real time, each step applies the newest command.
"""

from typing import override

from ... import msg
from ...core.episode.records import Observation
from .. import convert, graph
from ..node import ACTION
from ..sensors.clock import CLOCK
from .announcement import Announcement
from .base import Pacing, SimParts
from .commands import StandardCommands
from .work import Work


class StepPacing(Pacing):
    """Publishes sensor data once per step, and accepts both standard ROS commands and `ActionChunk` messages."""

    def __init__(self, parts: SimParts) -> None:
        super().__init__(parts)
        self._clock = parts.clock
        self._announcement = Announcement(self._node, self._topics, self._wall)
        chunks = self._node.subscribe(ACTION, self._on_action)
        self._commands = StandardCommands(self._node, self._machine, self._robot, parts.joy_map, parts.in_run)
        self.command_topics, self.actions = [*self._commands.topics.values(), chunks.topic_name], []

    @override
    def cameras_wanted(self, step: int) -> set[str]:
        return self._topics.cameras_wanted()

    @override
    def on_step(self, observation: Observation) -> None:
        self._commands.expect_answer(observation)
        self._work = None
        has_user_node = self._in_run and not self._machine.has_policy_node
        if observation.step == 0 and has_user_node and self._announcement.has_readers:
            self._work = self._begin(observation)
        elif observation.action_due or not self._commands.counts_steps:
            self._topics.publish(observation)
        if self._clock:
            self._clock.begin_step(observation.stamp_ns)

    @override
    def on_wait(self, observation: Observation) -> None:
        # A node on sim time needs both a running clock and sensor data before it sends its first command.
        if self._clock and self._clock.is_read and not self._work:
            self._topics.publish(observation)
            self._clock.begin_step(observation.stamp_ns)

    @override
    def poll_graph(self) -> None:
        if self._clock:
            self._clock.republish_for_new_subscribers()
        if (now := self._machine.current) and not self._work:
            self._topics.republish_for_new_subscribers(now, self._commands.step_counters)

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

    def _begin(self, observation: Observation) -> Work[None]:
        yield from self._announcement.await_readers()
        self._topics.publish(observation)

    def _on_action(self, message: msg.ActionChunk) -> None:
        self._commands.on_action_chunk()
        self._machine.submit(convert.chunk_record(message))
