"""Runs one period of the user's timer: publishes the sensors, advances `/clock`, and waits for the commands."""

import math
import time
from dataclasses import replace

from ...core.episode.records import Observation
from ...robot.rates import Ticks, is_due
from .barrier import Barrier
from .base import SimParts
from .delivery import Delivery
from .tick_answers import TickAnswers
from .work import WallClock, Work

IDLE_CHECK_S = 2.0


class Ticker:
    """Runs each tick (one period of the user's timer) of an episode, except for tick 0, which `FirstTick` runs."""

    def __init__(self, parts: SimParts, ticks: Ticks, answers: TickAnswers) -> None:
        assert parts.clock is not None
        self._clock, self._machine, self._cameras = parts.clock, parts.machine, parts.robot.cameras
        self._wall, self.ticks, self.answers = WallClock(parts.machine.clock), ticks, answers
        self.barrier = Barrier(parts.node, self._wall, parts.is_at_rest)
        self.delivery = Delivery(parts.topics, self.barrier)
        self.origin_ns = 0  # The sim time of the episode's tick 0.

    def cameras_due(self, tick: int) -> set[str]:
        """Return the cameras that publish an image in timer period number `tick`, given their rates in the profile."""
        return {feature for feature, camera in self._cameras.items() if is_due(tick, self.ticks.hz, camera.hz)}

    def open(self, observation: Observation, tick: int) -> Observation:
        """Start counting the commands for timer period number `tick`. Return the observation stamped with its time."""
        self.answers.count.open_turn(time.time_ns())
        return replace(observation, stamp_ns=self.origin_ns + tick * self.ticks.period_ns)

    def run(self, observation: Observation, tick: int) -> Work[None]:
        """Run period number `tick` of the timer in the user's node.

        Publish the observation, advance `/clock` so that the timer fires, and wait for the node's commands.
        """
        answers, shown = self.answers, self.open(observation, tick)
        has_sensors = yield from self.delivery.deliver(shown, self.cameras_due(tick), self._keep_pace(observation))
        if has_sensors and answers.awaited:
            self.barrier.trust()
        self._clock.set(shown.stamp_ns)
        if not answers.awaited:
            yield from self.barrier.drain()
            # While the robot is idle, sim time passes no faster than real time.
            yield from self._wall.until(answers.is_robot_busy, 1 / self.ticks.hz)
            return
        if not (yield from self._wall.until(answers.are_complete, IDLE_CHECK_S)):
            answers.were_withheld = yield from self.barrier.drain(math.inf, unless=answers.are_complete)
            yield from self._wall.until(answers.are_complete)
        if answers.has_bystanders:
            yield from self.barrier.drain()

    def _keep_pace(self, observation: Observation) -> Work[None]:
        """Wait for the rest of the timer period, if the episode is being slowed down to real time.

        This gives the other threads of the user's node time to work on the sensor data that was just published.
        """
        if (pace := self._machine.pace) and (log := self._machine.log):
            now = self._wall.now()
            wait_s = pace.next_due_at(now, 1 / self.ticks.hz) - now
            log.queued_ms[observation.step] = log.queued_ms.get(observation.step, 0.0) + 1000 * wait_s
            yield from self._wall.pause(wait_s)
