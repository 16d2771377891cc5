"""Implements lockstep and real time: which actions a sim accepts, and when it steps. docs/time.md has the rules."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import override

from ...core.episode.caveats import PACED
from ...core.episode.conventions import latency_steps
from ...core.episode.records import Chunk, Floats
from .hooks import Hooks, Timing
from .running import RunningEpisode

POLL_S = 0.1
CATCH_UP_S = 0.1  # In real time, the sim does not make up for a longer delay.
TRIAL_PAUSE_S, TRIAL_PAUSE_AT = 0.5, 2


class Pace:
    """Slows down an episode that runs in lockstep, so that it runs no faster than real time.

    An unscored test episode (`is_trial`) also pauses once. That makes its timing differ from a run at full speed, even
    if the sim is slower than real time.
    """

    def __init__(self, is_trial: bool) -> None:
        self._is_trial, self._count = is_trial, 0
        self._due_at: float | None = None

    def next_due_at(self, now: float, period_s: float) -> float:
        """Return the earliest time at which the sim may advance by another `period_s` without outrunning real time.

        Call this once for each step, or for each firing of the timer in the user's node, as soon as the sim is ready
        for it.
        """
        self._due_at = max((now if self._due_at is None else self._due_at) + period_s, now)
        self._count += 1
        if self._is_trial and self._count == TRIAL_PAUSE_AT:
            self._due_at += TRIAL_PAUSE_S
        return self._due_at


class TimeMode(ABC):
    """Defines when a sim steps and which actions it accepts. The subclasses implement lockstep and real time.

    Times are seconds on the `EpisodeMachine`'s clock.
    """

    pace: Pace | None = None  # This is set while an episode in lockstep is kept to real time.

    def __init__(self, timing: Timing, fps: float, hooks: Hooks) -> None:
        self._timing, self._fps, self._hooks = timing, fps, hooks
        self._period_s = 1 / (fps * timing.speed)
        self._periods = 0

    def next_stamp_ns(self) -> int:
        """Advance sim time by one step, and return the new time in nanoseconds."""
        self._periods += 1
        return round(self._periods * 1e9 / self._fps)

    @abstractmethod
    def begin(self, run: RunningEpisode, now: float) -> None:
        """Prepare for an episode that has just been reset."""

    @abstractmethod
    def is_due(self, run: RunningEpisode, step: int) -> bool:
        """Return whether the sim still accepts actions that answer the observation of this step."""

    @abstractmethod
    def enqueue(self, run: RunningEpisode, chunk: Chunk, actions: Floats) -> None:
        """Queue the actions of a chunk that the sim has accepted. They have the shape (steps, width)."""

    @abstractmethod
    def waits_for_agent(self, agent_is_starting: bool) -> bool:
        """Return whether the sim pauses until the agent has answered the latest observation."""

    @abstractmethod
    def stand_still(self, run: RunningEpisode, now: float, agent_is_starting: bool) -> float:
        """Keep the sim paused while it waits for the agent or a recorder.

        Returns the seconds after which this method should be called again.
        """

    @abstractmethod
    def time_until_step(self, now: float) -> float:
        """Return the seconds until the next step is due. If this returns 0, the caller must take the step."""


class Lockstep(TimeMode):
    """Waits for the agent's action, and then steps at once.

    In sim time, each inference takes the latency that is set for the episode, however long it really takes.
    """

    _step_at: float | None = None

    @override
    def begin(self, run: RunningEpisode, now: float) -> None:
        self.pace, self._step_at = Pace(run.request.trial) if run.request.paced else None, None
        if self.pace:
            run.log.caveats[PACED] = None

    @override
    def is_due(self, run: RunningEpisode, step: int) -> bool:
        return run.unanswered is not None and step == run.unanswered.step

    @override
    def enqueue(self, run: RunningEpisode, chunk: Chunk, actions: Floats) -> None:
        if chunk.new_inference:
            run.queue.put(actions, chunk.step, latency_steps(run.log.key.latency_ms, self._fps))
        else:
            run.queue.put(actions, None, 0)

    @override
    def waits_for_agent(self, agent_is_starting: bool) -> bool:
        return True

    @override
    def stand_still(self, run: RunningEpisode, now: float, agent_is_starting: bool) -> float:
        return POLL_S

    @override
    def time_until_step(self, now: float) -> float:
        if self.pace and not self._timing.has_ticks:
            self._step_at = self._step_at or self.pace.next_due_at(now, self._period_s)
            if now < self._step_at:
                return self._step_at - now
            self._step_at = None
        return 0.0


class RealTime(TimeMode):
    """Steps the sim by the wall clock, without waiting for the agent.

    Each new chunk of actions replaces the queued actions. Its actions for steps that have already passed are skipped.
    """

    _step_at = 0.0

    @override
    def begin(self, run: RunningEpisode, now: float) -> None:
        self._step_at = now + self._period_s

    @override
    def is_due(self, run: RunningEpisode, step: int) -> bool:
        return step == run.log.step or run.answered_step < step < run.log.step

    @override
    def enqueue(self, run: RunningEpisode, chunk: Chunk, actions: Floats) -> None:
        passed = min(run.log.step - chunk.step, len(actions) - 1)
        run.queue.put(actions[passed:], chunk.step if chunk.new_inference else None, 0)

    @override
    def waits_for_agent(self, agent_is_starting: bool) -> bool:
        return agent_is_starting

    @override
    def stand_still(self, run: RunningEpisode, now: float, agent_is_starting: bool) -> float:
        if not agent_is_starting:
            self._step_at = max(self._step_at, now)
            return POLL_S
        # The world stays at step 0, but sim time keeps advancing, because the timers of the user's node need it.
        assert run.latest is not None
        if now >= self._step_at:
            self._step_at = now + self._period_s
            run.latest = replace(run.latest, stamp_ns=self.next_stamp_ns())
            self._hooks.on_wait(run.latest)
        return min(self._step_at - now, POLL_S)

    @override
    def time_until_step(self, now: float) -> float:
        if now < self._step_at:
            return self._step_at - now
        self._step_at = max(self._step_at + self._period_s, now - CATCH_UP_S)
        self._hooks.before_step()
        return 0.0
