"""Runs a sim with a robot profile in real time. Each step applies the commands that have arrived by then."""

import math
from typing import override

from ...core.episode.records import Observation
from ...robot.rates import is_due
from ..controllers.base import Controller
from .announcement import Announcement
from .base import SimParts
from .controlled import ControlledPacing
from .work import Work


class RealtimePacing(ControlledPacing):
    """Publishes sensor data at each step in real time, and applies the controllers' latest commands.

    In an evaluation or a recording, each episode stays at step 0 until the user's node has been reset and has sent a
    command.
    """

    def __init__(self, parts: SimParts) -> None:
        super().__init__(parts)
        self._submitted: tuple[str, int] | None = None  # The episode id and step of the last submitted action.
        self._is_fresh = False  # A command has arrived since the last submitted action.
        self._commanded_at = -math.inf
        self._announcement = Announcement(self._node, self._topics, self._wall)

    @property
    @override
    def last_command_at(self) -> float:
        return self._commanded_at

    @override
    def cameras_wanted(self, step: int) -> set[str]:
        return set(self._robot.cameras) if step == 0 else self._topics.cameras_wanted() & self._due(step)

    @override
    def on_step(self, observation: Observation) -> None:
        super().on_step(observation)
        if observation.step == 0:
            self._awaits_reset = self._reset_client is not None or self._must_announce()
            self._work = self._begin()
        self.on_wait(observation)

    @override
    def on_wait(self, observation: Observation) -> None:
        if not self._awaits_reset:
            self._topics.publish(observation, self._due(observation.step))
        self._clock.begin_step(observation.stamp_ns)

    @override
    def before_step(self) -> None:
        now = self._machine.current
        if now and self.has_command and self._submitted != (now.episode_id, now.step):
            self._submitted, is_fresh, self._is_fresh = (now.episode_id, now.step), self._is_fresh, False
            self._submit(now, now.stamp_ns, is_answer=is_fresh)

    @override
    def admit(self, controller: Controller, received_ns: int) -> bool:
        if not self._is_of_this_episode(received_ns) or self._awaits_reset:
            self._machine.count_dropped_action()
            return False
        self.note_goal(controller)
        return True

    @override
    def note_goal(self, controller: Controller) -> None:
        self.has_command = self._is_fresh = True
        self._commanded_at = self._wall.now()

    def _due(self, step: int) -> set[str]:
        fps = self._robot.description.fps
        return {feature for feature, camera in self._robot.cameras.items() if is_due(step, fps, camera.hz)}

    def _must_announce(self) -> bool:
        return self._in_run and self._announcement.has_readers

    def _begin(self) -> Work[None]:
        if self._must_announce():
            yield from self._announcement.await_readers()
        yield from self.reset_user_node()
        self._awaits_reset = False
        yield from self._wall.until(lambda: self.has_command)
        self._machine.on_agent_started()
