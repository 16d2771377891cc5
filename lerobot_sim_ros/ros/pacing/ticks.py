"""Runs a sim in lockstep with a node's timer: publishes sensors, advances `/clock` one period, and awaits commands."""

from typing import override

from ...core.episode.caveats import MAY_NOT_REPEAT
from ...core.episode.records import Episode, Observation, Outcome
from ...robot.rates import Ticks
from .. import graph
from ..controllers.base import Controller
from .base import SimParts
from .controlled import ControlledPacing
from .first_tick import FirstTick
from .tick_answers import TickAnswers
from .ticker import Ticker
from .work import Work


class TickPacing(ControlledPacing):
    """Runs a sim in lockstep with the timer of the user's node.

    For each step, it runs the timer periods that belong to the step, and then submits the controllers' action. A
    command does not say which period it answers, so an evaluation or a recording counts the commands. One command too
    many stops the run.
    """

    def __init__(self, parts: SimParts, hz: float | None) -> None:
        """Prepare for a user's node whose timer runs at `hz`, or at the benchmark's fps if `hz` is None."""
        super().__init__(parts)
        fps = self._robot.description.fps
        self._ticks, self._answers = Ticks(hz or fps, fps), TickAnswers(self._controllers)
        self._ticker = Ticker(parts, self._ticks, self._answers)
        self._first = FirstTick(parts, self, self._ticker, rate_is_guessed=hz is None)

    @override
    def awaited(self) -> list[graph.Endpoint]:
        return [end for controller in self._answers.awaited for end in controller.publishers() + controller.clients()]

    @override
    def cameras_wanted(self, step: int) -> set[str]:
        if step == 0:
            return set(self._robot.cameras)
        due = {feature for tick in self._ticks.before(step) for feature in self._ticker.cameras_due(tick)}
        return self._topics.cameras_wanted() & due

    @override
    def on_step(self, observation: Observation) -> None:
        super().on_step(observation)
        if not observation.time_step.done:
            self._work = self._run(observation)

    @override
    def on_end(self, episode: Episode) -> None:
        super().on_end(episode)
        self._answers.count.expects_silence = (
            self._in_run and episode.outcome.is_complete and bool(self._answers.awaited)
        )
        self._answers.close_tick()
        self._first.on_end(episode.outcome.is_complete)

    @override
    def poll_graph(self) -> None:
        self._answers.look_for_bystanders()

    @override
    def counts_commands(self) -> bool:
        is_counted = self._in_run and self._first.has_begun and bool(self._answers.awaited)
        # A node that has died sends no late command.
        return is_counted and bool(graph.participants(self.commanders()) & self._first.known)

    @override
    def findings(self) -> list[str]:
        found, answers = super().findings(), self._answers
        if unused := " and ".join(controller.name for controller in answers.unused()):
            found.append(f"Each tick awaits {unused}, which no node commands. See every_tick in the robot profile.")
        if answers.controllers_to_await() and (off_sim_time := self._first.nodes_off_sim_time()):
            found.append(f"{graph.node_names(off_sim_time)} does not read /clock. Start it with use_sim_time:=true.")
        elif answers.were_withheld:
            silent = " and ".join(controller.name for controller in answers.missing())
            found.append(
                f"The node is idle, but has sent nothing for {silent} in this tick. It may lack a sensor, or have a "
                f"timer slower than {self._ticks.hz:g} Hz (--sim.command_hz). A node that skips ticks needs "
                "--sim.mode=realtime, or every_tick: false in the robot profile."
            )
        if self._first.has_begun and not (answers.awaited or self.has_command):
            found.append("The episode waits for a first command. A node that acts once needs --agent_restart=true.")
        return found

    @override
    def admit(self, controller: Controller, received_ns: int) -> bool:
        if not self._is_of_this_episode(received_ns):
            if controller in self._answers.awaited:
                self._answers.count.on_command_between_episodes()
        elif self._first.has_begun or not (self._in_run and controller.every_tick):
            return self._count(controller, received_ns)
        self._machine.count_dropped_action()
        return False

    @override
    def note_goal(self, controller: Controller) -> None:
        if controller.topics:  # The goal is a trajectory, which counts as the command of every tick while it lasts.
            self.has_command = True
            self._warn_of_untimed_command(controller)
        elif self._first.has_begun or not controller.every_tick:
            self._count(controller, 0)

    @override
    def _clock_lag_ns(self) -> int:
        return self._ticks.period_ns if self._ticker.delivery.trigger else 0

    def _run(self, observation: Observation) -> Work[None]:
        ticks = self._ticks.before(observation.step)
        for tick in ticks:
            yield from self._ticker.run(observation, tick) if tick else self._first.run(observation)
            self._answers.close_tick()
        if caveat := self._ticker.barrier.caveat:
            self._machine.add_caveat(f"{MAY_NOT_REPEAT}: {caveat}.")
        self._submit(observation, self._ticker.origin_ns + self._ticks.step_ns(observation.step), is_answer=bool(ticks))

    def _count(self, controller: Controller, received_ns: int) -> bool:
        """Count a command for the current timer period, and return whether the controller should follow the command."""
        if controller not in self._answers.awaited:
            self._warn_of_untimed_command(controller)
        elif self._in_run and self._first.has_begun and self._answers.count.is_surplus(controller, received_ns):
            self._on_surplus(controller)
            return False
        self.has_command = True
        self._answers.count.answered.add(controller)
        return True

    def _warn_of_untimed_command(self, controller: Controller) -> None:
        if self._first.has_begun:
            self._machine.add_caveat(f"{MAY_NOT_REPEAT}: commands for {controller.name} took effect when they arrived.")

    def _on_surplus(self, controller: Controller) -> None:
        if self._first.repeated_s:
            self._first.wait_longer()
            self._machine.stop(Outcome.ABORTED, "The node answered its first tick so slowly that it got it twice")
            return
        senders = graph.node_names(controller.publishers() + controller.clients())
        problem = f"{senders} sent more commands for {controller.name} than there were ticks."
        if off_sim_time := self._first.nodes_off_sim_time():
            advice = f"{graph.node_names(off_sim_time)} does not read /clock: start it with use_sim_time:=true."
        else:
            advice = "In lockstep, one node must send one command per timer tick. Otherwise use --sim.mode=realtime."
        self._machine.stop_without_retry(f"{problem} {advice}")
