"""Starts an episode for a user's node that runs on a timer.

It finds the node, resets it, and repeats the timer's first period until the node sends a command.
"""

import math
from dataclasses import replace

from ...core.episode.caveats import MAY_NOT_REPEAT
from ...core.episode.records import Observation
from ...core.errors import RunError
from .. import graph
from ..sensors.clock import CLOCK
from .barrier import SILENCE_S
from .base import SimParts
from .controlled import SETTLE_S, ControlledPacing
from .ticker import Ticker
from .work import WallClock, Work

PATIENCE_S = 1.0  # The sim waits this long for a first command, once the node's executor is known to be idle.
GREETING_S = 2.0


class FirstTick:
    """Runs the first period of the timer in the user's node, called tick 0, at the start of each episode.

    A node sends no command until it has received data from every sensor, so tick 0 may have to be repeated.
    """

    def __init__(self, parts: SimParts, pacing: ControlledPacing, ticker: Ticker, rate_is_guessed: bool) -> None:
        """Prepare to start episodes. Set `rate_is_guessed` if the user did not give the rate of their node's timer."""
        assert parts.clock is not None
        self._parts, self._clock, self._wall = parts, parts.clock, WallClock(parts.machine.clock)
        self._pacing, self._ticker, self._answers, self._barrier = pacing, ticker, ticker.answers, ticker.barrier
        self._rate_is_guessed = rate_is_guessed
        self._patience_s = PATIENCE_S
        self._must_rest = False  # Answers to an aborted episode may still be on their way.
        self.known: set[bytes] = set()  # The DDS participants that answered the latest tick 0.
        self.has_begun = False  # The first timer period of the running episode has begun.
        self.repeated_s = 0.0  # How long tick 0 of the running episode had to be repeated.

    def run(self, observation: Observation) -> Work[None]:
        """Wait for the user's node, reset it, and repeat the first period of its timer until it sends a command.

        Then wait until every controller that needs a command in each period has received one.
        """
        answers, pacing = self._answers, self._pacing
        is_new = yield from self._find_node(observation)
        yield from pacing.reset_user_node()
        self.has_begun, self.repeated_s, began_at = True, 0.0, self._wall.now()
        while not (yield from self._try(observation, is_new)):
            self.repeated_s = self._wall.now() - began_at if answers.awaited else 0.0
        if self.repeated_s:
            self.repeated_s = self._wall.now() - began_at
        answers.awaited, self.known = answers.controllers_to_await(), graph.participants(pacing.commanders())
        yield from self._wall.until(answers.are_complete)
        answers.look_for_bystanders()
        if is_new:
            # The node may have been silent only because it was starting.
            self._barrier.select_nodes(pacing.commanders())
        if answers.has_bystanders:
            yield from self._barrier.drain()
        if self._parts.in_run and answers.awaited and (self.repeated_s or (is_new and self.nodes_off_sim_time())):
            # Leave time for a second answer to arrive, or for a timer on the wall clock to fire.
            yield from self._wall.pause(self._patience_s)
        if reason := self._parts.topics.may_lose_frames(self.known):
            self._parts.machine.add_caveat(f"{MAY_NOT_REPEAT}: {reason}.")

    def on_end(self, is_whole: bool) -> None:
        """Prepare for the next episode. `is_whole` says whether the episode ran to its end."""
        self._must_rest, self.has_begun = self.has_begun and self._parts.in_run and not is_whole, False

    def wait_longer(self) -> None:
        """Give the user's node more time to send its first command, before the timer's first period is repeated.

        Call this when a slow node has answered both the first period and its repetition.
        """
        self._patience_s = max(self._patience_s, 4 * self.repeated_s)

    def nodes_off_sim_time(self) -> list[graph.Endpoint]:
        """Return the command publishers and action clients whose node does not subscribe to `/clock`."""
        readers = graph.participants(graph.subscribers(self._parts.node, [CLOCK.name]))
        return [endpoint for endpoint in self._pacing.commanders() if not graph.participants([endpoint]) <= readers]

    def _find_node(self, observation: Observation) -> Work[bool]:
        """Wait until a node can command the sim. Return whether that node is new since the last episode."""
        commanders, topics, count = self._pacing.commanders, self._parts.topics, self._answers.count
        while not (yield from self._wall.until(lambda: self._answers.can_be_answered(self._parts.in_run), GREETING_S)):
            if not commanders() and topics.readers():  # The node may create its publisher on its first message.
                yield from self._wall.until(commanders, GREETING_S)
                if not commanders():
                    topics.publish(replace(observation, stamp_ns=self._clock.now_ns))
        present = graph.participants(commanders())
        if present & self.known and count.has_late_command:
            raise RunError(
                "A command came after the last tick of the previous episode, so its commands may have been "
                "applied to the wrong ticks. Start a new run, with a node that sends one command in each tick."
            )
        count.has_late_command = False
        if not present & self.known:
            self._clock.now_ns = 0  # A new node's clock stands at 0, so its first sensor data does not look stale.
        is_new = not present <= self.known
        if is_new:
            yield from self._wall.pause(SETTLE_S)
            self._barrier.select_nodes(commanders())
        elif self._must_rest:
            yield from self._wall.pause(self._patience_s)
        return is_new

    def _try(self, observation: Observation, is_new: bool) -> Work[bool]:
        """Run the first period of the user's timer once, and return whether the user's node sent a command in it."""
        answers, ticker = self._answers, self._ticker
        answers.awaited, ticker.origin_ns = answers.controllers_to_await(), self._clock.now_ns + ticker.ticks.period_ns
        if answers.awaited and self.repeated_s:
            self._barrier.select_nodes(self._pacing.commanders())
        shown = ticker.open(observation, 0)
        if is_new and answers.awaited:
            spins = yield from ticker.delivery.introduce(shown, ticker.cameras_due(0), answers.have_begun)
        else:
            spins = yield from ticker.delivery.deliver(shown, ticker.cameras_due(0))
        if spins and answers.awaited and self._rate_is_guessed and self._parts.in_run and not self._clock.now_ns:
            yield from self._refuse_a_faster_timer()
        self._clock.set(shown.stamp_ns)
        if not answers.awaited:
            yield from self._barrier.drain()
            return (yield from self._wall.until(lambda: self._pacing.has_command, 1 / ticker.ticks.hz))
        if spins:
            yield from self._barrier.drain(math.inf, unless=answers.have_begun)
        limit_s = self._patience_s + (0 if spins else SILENCE_S)
        answers.were_withheld = not (yield from self._wall.until(answers.have_begun, limit_s))
        return not answers.were_withheld

    def _refuse_a_faster_timer(self) -> Work[None]:
        """Raise a RunError if the timer of a new user's node is faster than the benchmark's fps.

        The test advances `/clock` by just under one step, and looks for a command. A faster timer would still fire only
        once in each step, so the node would be scored at a lower rate than it was written for.
        """
        answers, ticks = self._answers, self._ticker.ticks
        yield from self._barrier.cross(unless=answers.have_begun)
        if answers.have_begun() or self.nodes_off_sim_time():
            return
        self._clock.set(round(0.98 * ticks.period_ns))
        yield from self._barrier.drain(math.inf, unless=answers.have_begun)
        if answers.have_begun():
            raise RunError(
                f"The node's timer is faster than the benchmark's {ticks.hz:g} fps. "
                "Pass the timer's rate as --sim.command_hz."
            )
