"""Passes commands from the emulated ros2_control controllers to the sim, both in lockstep and in real time."""

import sys
import time
from typing import override

from std_srvs.srv import Trigger

from ...core.episode.records import Chunk, Episode, Observation
from ...core.errors import RunError
from ...robot.rates import period_ns
from ..controllers import make_controllers
from ..controllers.base import Controller, Inbox
from .base import Pacing, SimParts
from .work import Work

AGENT_ID = "the robot's controllers"
SETTLE_S = 0.5  # All endpoints of a new node are matched within this time of its first one.
WALL_CLOCK_NS = 10**18  # A larger stamp is wall-clock time, not sim time.


class ControlledPacing(Pacing, Inbox):
    """Creates the robot profile's emulated controllers, and passes the action that they compute to the episode."""

    def __init__(self, parts: SimParts) -> None:
        super().__init__(parts)
        assert parts.clock is not None
        self._clock, self._speed = parts.clock, parts.speed
        self._realtime = self._robot.description.mode == "realtime"
        self._began_ns = 0  # The wall-clock time of this episode's step 0.
        self.has_command = False  # A command has come in this episode.
        self._awaits_reset = False
        self._controllers = make_controllers(self._node, self._robot, self, parts.joy_map)
        self.command_topics = [topic for controller in self._controllers for topic in controller.topics]
        self.actions = [controller.action for controller in self._controllers if controller.action]
        service = self._robot.profile.reset_service
        self._reset_client = self._node.rclpy_node.create_client(Trigger, service) if service else None

    @override
    def on_step(self, observation: Observation) -> None:
        if observation.step == 0:
            self._began_ns = time.time_ns()
            self._machine.on_agent_starting()

    @override
    def on_end(self, episode: Episode) -> None:
        super().on_end(episode)
        self._awaits_reset = False
        self._clear()

    @override
    def findings(self) -> list[str]:
        if not (self._awaits_reset and self._reset_client):
            return []
        state = "has not answered" if self._reset_client.service_is_ready() else "is not offered by any node"
        return [f"The robot profile's reset_service {self._reset_client.srv_name} (std_srvs/Trigger) {state}."]

    @override
    def refuse(self, controller: Controller, error: RunError) -> None:
        problem = f"A command for {controller.name} cannot be followed: {str(error).removesuffix('.')}."
        if self._in_run and self._machine.current:
            self._machine.stop_without_retry(problem)
        else:
            self._machine.count_dropped_action()
            print(problem, file=sys.stderr, flush=True)

    @override
    def note_abort(self, controller: Controller, cause: str) -> None:
        self._machine.add_caveat(f"{controller.name} aborted a trajectory with {cause}, and held the robot.")

    @override
    def sim_time(self, stamp_ns: int, received_ns: int) -> int:
        if stamp_ns < WALL_CLOCK_NS:
            return stamp_ns
        if not self._realtime:
            raise RunError("The command has a wall-clock stamp. Set use_sim_time, and stamp it with the node's clock")
        return max(1, self._clock.now_ns + round((stamp_ns - (received_ns or time.time_ns())) * self._speed))

    @override
    def is_over(self, start_ns: int, duration_ns: int) -> bool:
        # A real robot's clock has always advanced a little since the stamp, so a command of zero duration is too late.
        return start_ns + duration_ns + (self._clock_lag_ns() if duration_ns else 0) <= self._clock.now_ns

    def _clock_lag_ns(self) -> int:
        """Return how far the clock of the user's node may normally lag behind the sim's clock."""
        return period_ns(self._robot.description.fps)

    def _is_of_this_episode(self, received_ns: int) -> bool:
        return self._machine.current is not None and not 0 < received_ns < self._began_ns

    def _clear(self) -> None:
        self.has_command = False
        for controller in self._controllers:
            controller.clear()

    def reset_user_node(self) -> Work[None]:
        """Call the robot profile's reset service, if it names one, and then discard all earlier commands."""
        if self._reset_client is None:
            return
        self._awaits_reset = True
        if not self._reset_client.service_is_ready():
            yield from self._wall.until(self._reset_client.service_is_ready)
            yield from self._wall.pause(SETTLE_S)
        call = self._reset_client.call_async(Trigger.Request())
        yield from self._wall.until(call.done)
        if not call.result().success:
            reason = call.result().message or "it gave no reason"
            raise RunError(f"The reset service {self._reset_client.srv_name} failed: {reason}")
        self._awaits_reset = False
        self._clear()

    def _submit(self, observation: Observation, now_ns: int, is_answer: bool) -> None:
        """Combine the controllers' outputs into one action, and submit it for the step that starts at `now_ns`.

        In real time, nothing is submitted if no controller contributes to the action.
        """
        action = self._robot.held()
        moving = [controller.update(now_ns, action) for controller in self._controllers]
        if any(moving) or not self._realtime:
            chunk = Chunk(AGENT_ID, observation.episode_id, observation.step, action, action.size, is_answer, False)
            self._machine.submit(chunk)
