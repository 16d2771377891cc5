"""Lockstep with a node's timer: the sim publishes its sensors, moves `/clock` by one period, and awaits commands."""

import math
import time
from dataclasses import replace
from typing import override

from ...core.episode.caveats import MAY_NOT_REPEAT
from ...core.episode.records import Episode, Observation, Outcome
from ...core.errors import RunError
from ...robot.rates import Ticks, is_due
from .. import graph
from ..controllers.base import Controller
from ..sensors.clock import CLOCK
from .barrier import SILENCE_S, Barrier
from .base import SimParts
from .controlled import SETTLE_S, ControlledPacing
from .delivery import Delivery
from .work import Work, pause, until

PATIENCE_S = 1.0  # for the answer to a first tick, once the node's executor is known to be idle
GREETING_S = 2.0
IDLE_CHECK_S = 2.0


class TickPacing(ControlledPacing):
    """A tick awaits one command on each controller with `every_tick`. If they have only action clients, none.

    Commands name no tick, so in a run they are counted, and one too many stops it.
    """

    def __init__(self, parts: SimParts, hz: float | None) -> None:
        """With no rate, it is the benchmark's fps."""
        super().__init__(parts)
        fps = self._robot.description.fps
        self._ticks, self._rate_is_guessed = Ticks(hz or fps, fps), hz is None
        self._barrier = Barrier(self._node, parts.is_at_rest)
        self._delivery = Delivery(self._topics, self._barrier)
        self._origin_ns = 0  # the clock at tick 0
        self._known: set[bytes] = set()  # the participants that drove when the last episode got going
        self._awaited: list[Controller] = []
        self._answered: set[Controller] = set()
        self._has_bystanders = False  # a controller that is not awaited has a publisher or a client
        self._opened_ns: int | None = None  # the wall time at which the unanswered tick began
        self._is_ticking = False  # the episode has had its first tick
        self._was_ignored = False  # the node is idle, and has not answered the open tick
        self._patience_s, self._repeated_s = PATIENCE_S, 0.0  # the second: how long this episode's tick 0 was repeated
        self._must_rest = False  # answers to an aborted episode may still come
        self._ended_in_count, self._surplus_after_end = False, False

    @override
    def awaited(self) -> list[graph.Endpoint]:
        return [end for controller in self._awaited for end in controller.publishers() + controller.clients()]

    @override
    def cameras_wanted(self, step: int) -> set[str]:
        if step == 0:
            return set(self._robot.cameras)
        return self._topics.cameras_wanted() & {key for tick in self._ticks.before(step) for key in self._due(tick)}

    @override
    def on_step(self, observation: Observation) -> None:
        super().on_step(observation)
        if not observation.time_step.done:
            self._work = self._run(observation)

    @override
    def on_end(self, episode: Episode) -> None:
        super().on_end(episode)
        self._ended_in_count = self._in_run and episode.outcome.whole and bool(self._awaited)
        self._must_rest = self._is_ticking and self._in_run and not episode.outcome.whole
        self._is_ticking, self._opened_ns, self._was_ignored = False, None, False
        self._answered.clear()

    @override
    def look_around(self) -> None:
        self._has_bystanders = any(_is_used(x) for x in self._controllers if x not in self._awaited)

    @override
    def counts_commands(self) -> bool:
        is_counted = self._in_run and self._is_ticking and bool(self._awaited)
        return is_counted and bool(graph.participants(self.commanders()) & self._known)  # the dead answer no more

    @override
    def findings(self) -> list[str]:
        found = super().findings()
        if unused := [x.name for x in self._controllers_to_await() if not _is_used(x)]:
            found.append(
                f"Each tick awaits {' and '.join(unused)}, which nobody commands. See every_tick in the profile."
            )
        if self._controllers_to_await() and (deaf := self._off_sim_time()):
            found.append(f"{graph.node_names(deaf)} does not read /clock. Start it with use_sim_time:=true.")
        elif self._was_ignored:
            silent = " and ".join(x.name for x in self._awaited if not self._has_answered(x))
            found.append(
                f"The node is idle, but has sent nothing for {silent} in this tick. It may lack a sensor, or have a "
                f"timer slower than {self._ticks.hz:g} Hz (--sim.command_hz). One that skips ticks needs "
                "--sim.mode=realtime, or every_tick: false."
            )
        if self._is_ticking and not (self._awaited or self._commanded):
            found.append("The episode waits for a first command. A node that acts once needs --agent_restart=true.")
        return found

    @override
    def admit(self, controller: Controller, received_ns: int) -> bool:
        if not self._is_of_this_episode(received_ns):
            self._surplus_after_end |= self._ended_in_count and controller in self._awaited
        elif self._is_ticking or not (self._in_run and controller.every_tick):
            return self._count(controller, received_ns)
        self._machine.drop()
        return False

    @override
    def note_goal(self, controller: Controller) -> None:
        if controller.topics:  # a trajectory, which stands for the ticks that it lasts
            self._commanded = True
            self._doubt(controller)
        elif self._is_ticking or not controller.every_tick:
            self._count(controller, 0)

    @override
    def _clock_lag_ns(self) -> int:
        return self._ticks.period_ns if self._delivery.has_trigger else 0

    def _count(self, controller: Controller, received_ns: int) -> bool:
        if controller not in self._awaited:
            self._doubt(controller)
        elif self._in_run and self._is_ticking and self._is_surplus(controller, received_ns):
            self._on_surplus(controller)
            return False
        self._commanded = True
        self._answered.add(controller)
        return True

    def _is_surplus(self, controller: Controller, received_ns: int) -> bool:
        return self._opened_ns is None or controller in self._answered or 0 < received_ns < self._opened_ns

    def _doubt(self, controller: Controller) -> None:
        if self._is_ticking:
            self._machine.doubt(f"{MAY_NOT_REPEAT}: commands for {controller.name} took effect when they arrived.")

    def _on_surplus(self, controller: Controller) -> None:
        if self._repeated_s:
            self._patience_s = max(self._patience_s, 4 * self._repeated_s)
            self._machine.stop(Outcome.ABORTED, "The node was so slow to answer its first tick that it got it twice")
            return
        senders, deaf = graph.node_names(controller.publishers() + controller.clients()), self._off_sim_time()
        problem = f"{senders} sent more commands for {controller.name} than there were ticks."
        if deaf:
            advice = f"{graph.node_names(deaf)} does not read /clock: start it with use_sim_time:=true."
        else:
            advice = "In lockstep, one node must send one in each tick. Any other needs --sim.mode=realtime."
        self._machine.halt(f"{problem} {advice}")

    def _run(self, observation: Observation) -> Work[None]:
        ticks = self._ticks.before(observation.step)
        for tick in ticks:
            yield from self._later_tick(observation, tick) if tick else self._first_tick(observation)
            self._opened_ns, self._was_ignored = None, False
            self._answered.clear()
        if self._barrier.doubt:
            self._machine.doubt(f"{MAY_NOT_REPEAT}: {self._barrier.doubt}.")
        self._submit(observation, self._origin_ns + self._ticks.step_ns(observation.step), is_answer=bool(ticks))

    def _later_tick(self, observation: Observation, tick: int) -> Work[None]:
        shown = self._open(observation, tick)
        if (yield from self._delivery.deliver(shown, self._due(tick), self._keep_pace(observation))) and self._awaited:
            self._barrier.trust()
        self._clock.set(shown.stamp_ns)
        if not self._awaited:
            yield from self._barrier.drain()
            yield from until(self._is_busy, 1 / self._ticks.hz)  # an idle robot's time passes no faster than real time
            return
        if not (yield from until(self._is_answered, IDLE_CHECK_S)):
            self._was_ignored = yield from self._barrier.drain(math.inf, unless=self._is_answered)
            yield from until(self._is_answered)
        if self._has_bystanders:
            yield from self._barrier.drain()

    def _keep_pace(self, observation: Observation) -> Work[None]:
        """In a paced episode, the node's other threads get the rest of the period with the tick's sensors."""
        if (pace := self._machine.pace) and (log := self._machine.log):
            now = time.monotonic()
            wait_s = pace.next_due_at(now, 1 / self._ticks.hz) - now
            log.queued_ms[observation.step] = log.queued_ms.get(observation.step, 0.0) + 1000 * wait_s
            yield from pause(wait_s)

    def _first_tick(self, observation: Observation) -> Work[None]:
        """A node ignores ticks until it has had every sensor, so this one is given until it is answered."""
        is_new = yield from self._meet_the_node(observation)
        yield from self._reset_the_node()
        self._is_ticking, self._repeated_s, began_at = True, 0.0, time.monotonic()
        while not (yield from self._try_first_tick(observation, is_new)):
            self._repeated_s = time.monotonic() - began_at if self._awaited else 0.0
        if self._repeated_s:
            self._repeated_s = time.monotonic() - began_at
        self._awaited, self._known = self._controllers_to_await(), graph.participants(self.commanders())
        yield from until(self._is_answered)
        self.look_around()
        if is_new:
            self._barrier.meet(self.commanders())  # it may have been silent only because it was starting
        if self._has_bystanders:
            yield from self._barrier.drain()
        if self._in_run and self._awaited and (self._repeated_s or (is_new and self._off_sim_time())):
            yield from pause(self._patience_s)  # for a second answer, or a timer on the wall clock to show itself
        if reason := self._topics.may_lose_frames(self._known):
            self._machine.doubt(f"{MAY_NOT_REPEAT}: {reason}.")

    def _meet_the_node(self, observation: Observation) -> Work[bool]:
        """Wait for a node that can drive. Returns whether it is another than the last episode's."""
        while not (yield from until(self._can_be_driven, GREETING_S)):
            if not self.commanders() and self._topics.readers():  # it may make its publisher on its first message
                yield from until(self.commanders, GREETING_S)
                if not self.commanders():
                    self._topics.publish(replace(observation, stamp_ns=self._clock.now_ns))
        present = graph.participants(self.commanders())
        if present & self._known and self._surplus_after_end:
            raise RunError(
                "A command came after the last tick of the episode before, so that episode's commands may have been "
                "taken for the wrong ticks. Start a new run, with a node that sends one command in each tick."
            )
        self._surplus_after_end = False
        if not present & self._known:
            self._clock.now_ns = 0  # where a new node's clock stands, so that its first data is not old
        is_new = not present <= self._known
        if is_new:
            yield from pause(SETTLE_S)
            self._barrier.meet(self.commanders())
        elif self._must_rest:
            yield from pause(self._patience_s)
        return is_new

    def _try_first_tick(self, observation: Observation, is_new: bool) -> Work[bool]:
        self._awaited, self._origin_ns = self._controllers_to_await(), self._clock.now_ns + self._ticks.period_ns
        if self._awaited and self._repeated_s:
            self._barrier.meet(self.commanders())
        shown = self._open(observation, 0)
        if is_new and self._awaited:
            spins = yield from self._delivery.introduce(shown, self._due(0), self._has_begun)
        else:
            spins = yield from self._delivery.deliver(shown, self._due(0))
        if spins and self._awaited and self._rate_is_guessed and self._in_run and not self._clock.now_ns:
            yield from self._refuse_a_faster_timer()
        self._clock.set(shown.stamp_ns)
        if not self._awaited:
            yield from self._barrier.drain()
            return (yield from until(lambda: self._commanded, 1 / self._ticks.hz))
        if spins:
            yield from self._barrier.drain(math.inf, unless=self._has_begun)
        self._was_ignored = not (yield from until(self._has_begun, self._patience_s + (0 if spins else SILENCE_S)))
        return not self._was_ignored

    def _refuse_a_faster_timer(self) -> Work[None]:
        """It would fire once a tick, and so be scored at another rate than its own. A new one is due at its period."""
        yield from self._barrier.cross(unless=self._has_begun)
        if self._has_begun() or self._off_sim_time():
            return
        self._clock.set(round(0.98 * self._ticks.period_ns))
        yield from self._barrier.drain(math.inf, unless=self._has_begun)
        if self._has_begun():
            raise RunError(
                f"The node's timer is faster than the benchmark's {self._ticks.hz:g} fps. "
                "Give its rate as --sim.command_hz."
            )

    def _open(self, observation: Observation, tick: int) -> Observation:
        """Commands count for this tick from now on. Returns the observation with the tick's stamp."""
        self._opened_ns = time.time_ns()
        return replace(observation, stamp_ns=self._origin_ns + tick * self._ticks.period_ns)

    def _due(self, tick: int) -> set[str]:
        return {key for key, camera in self._robot.cameras.items() if is_due(tick, self._ticks.hz, camera.hz)}

    def _has_answered(self, controller: Controller) -> bool:
        return controller in self._answered or (controller.has_goal and bool(controller.topics))

    def _has_begun(self) -> bool:
        return any(map(self._has_answered, self._awaited))

    def _is_answered(self) -> bool:
        return all(map(self._has_answered, self._awaited))

    def _is_busy(self) -> bool:
        return bool(self._answered) or any(controller.has_goal for controller in self._controllers)

    def _controllers_to_await(self) -> list[Controller]:
        timed = [controller for controller in self._controllers if controller.every_tick]
        return timed if any(x.publishers() if x.topics else x.clients() for x in timed) else []

    def _can_be_driven(self) -> bool:
        if awaited := self._controllers_to_await():
            return all(map(_is_used, awaited))
        timed = [controller for controller in self._controllers if controller.every_tick]
        return any(map(_is_used, timed if self._in_run and timed else self._controllers))

    def _off_sim_time(self) -> list[graph.Endpoint]:
        readers = graph.participants(graph.subscribers(self._node, [CLOCK.name]))
        return [endpoint for endpoint in self.commanders() if not graph.participants([endpoint]) <= readers]


def _is_used(controller: Controller) -> bool:
    return bool(controller.publishers() or controller.clients())
