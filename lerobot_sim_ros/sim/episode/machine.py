"""The episode contract (docs/interface.md), with no transport: calls in, callbacks out."""

import math
import time
import uuid
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from ...core.episode.caveats import PACED
from ...core.episode.conventions import hold_action, latency_steps
from ...core.episode.records import (
    Chunk,
    Episode,
    Floats,
    Image,
    Observation,
    Outcome,
    Progress,
    ResetReply,
    ResetRequest,
    Simulator,
    TimeStep,
    no_floats,
)
from ...core.errors import Refused, RunError, UsageError, explain
from .action_queue import ActionQueue
from .keys import checked_key
from .last_frame import draw_end_again, thumbnail
from .log import EpisodeLog
from .pace import Pace
from .recorders import RecorderGate

FIRST_REPEAT_S = 1.0
LAST_REPEAT_S = 8.0
CATCH_UP_S = 0.1  # in real time, a longer hiccup is not made up for
REMEMBERED_REQUESTS = 64
SURPLUS_WAIT_S = 0.1  # for a command too many, on top of twice the slowest answer


@dataclass(frozen=True)
class Timing:
    """`speed` is sim seconds in a second of real time, and `timeout_s` the longest wait for an action."""

    realtime: bool = False
    speed: float = 1.0
    timeout_s: float = 60.0
    await_agent: bool = False  # the agent is the user's node: in real time, stay at step 0 until it first answers
    queue_threshold: int | None = None  # for keys that name an inference; None: half a chunk
    has_ticks: bool = False  # the owner keeps a paced episode to real time, tick by tick


@dataclass(frozen=True)
class Hooks:
    """What the machine tells its owner, and asks of it."""

    on_observation: Callable[[Observation, bool], None]  # also learns whether it is a repeat
    on_episode: Callable[[Episode], None]
    on_chunk: Callable[[Chunk], None] = lambda _: None
    on_wait: Callable[[Observation], None] = lambda _: None  # real time: a period has passed at step 0, with this stamp
    before_step: Callable[[], None] = lambda: None  # real time: the last moment to submit an action for a step
    cameras_wanted: Callable[[int], Collection[str]] = lambda _: ()  # by viewers, for the step of this number
    driver_counts_steps: Callable[[], bool] = lambda: False  # a run's agent sends commands that do not name their step
    explain_wait: Callable[[], str] = lambda: ""  # why no action may have come
    may_end: Callable[[bool], bool] = lambda _: True  # learns whether the episode is a trial, and may refuse the run


class _Fatal(RunError):
    """Another try would end the same way, or would not be a fair one."""


@dataclass
class _Running:
    log: EpisodeLog
    queue: ActionQueue
    max_steps: int
    began_at: float
    next_step_at: float = 0.0  # real time only
    agent_id: str | None = None
    answered: int = -1  # the last step that the agent answered
    wants_images: bool = True
    latest: Observation | None = None
    question: Observation | None = None  # the observation whose answer is due
    asked_at: float = 0.0
    repeat_at: float = 0.0
    repeat_s: float = FIRST_REPEAT_S
    slowest_s: float = 0.0  # of the agent's answers
    ends_as: Outcome | None = None  # set once the last step is taken
    ends_at: float = 0.0
    keeps_last_frame: bool = False
    last_images: Mapping[str, Image] = field(default_factory=dict)
    is_trial: bool = False  # it ends as discarded
    pace: Pace | None = None
    paced_until: float | None = None  # when the next step may be taken, once its action is there


class EpisodeMachine:
    """Runs one episode at a time. Its owner passes requests and chunks in, and calls `tick` in a loop."""

    def __init__(
        self,
        simulator: Simulator,
        timing: Timing,
        hooks: Hooks,
        clock: Callable[[], float] = time.monotonic,
        in_run: bool = False,
    ) -> None:
        """`in_run`: episodes are scored or recorded, and run again after an error unless it is fatal."""
        self._in_run, self._hooks = in_run, hooks
        self._simulator, self._timing, self._clock = simulator, timing, clock
        self._description = simulator.description
        self._gate = RecorderGate()
        self._replies: dict[str, ResetReply] = {}
        self._run: _Running | None = None
        self._ticks = 0
        self._agent_heard = False
        self._excused_until = -math.inf
        self.dropped_actions = 0
        self.heard_at = -math.inf  # when the latest chunk came
        self.waiting_for = "a reset"

    @property
    def current(self) -> Observation | None:
        """The latest observation of the running episode."""
        return self._run.latest if self._run else None

    @property
    def log(self) -> EpisodeLog | None:
        """The steps of the running episode."""
        return self._run.log if self._run else None

    @property
    def pace(self) -> Pace | None:
        """What keeps the running episode to real time, if it is paced."""
        return self._run.pace if self._run else None

    @property
    def has_own_agent(self) -> bool:
        """Whether our policy node drives, which looks at no observation but those that are due."""
        return self._in_run and not self._timing.await_agent

    @property
    def awaits_action(self) -> bool:
        """Whether an observation is still unanswered."""
        return self._run is not None and self._run.question is not None

    def reset(self, request: ResetRequest) -> ResetReply:
        """Start an episode, and abort one that is running. A repeated request id gets its first reply again."""
        if request.request_id in self._replies:
            return self._replies[request.request_id]
        try:
            reply = ResetReply(self._start(request))
        except RunError as error:
            reply = ResetReply(refusal=str(error))
        if request.request_id:
            self._replies[request.request_id] = reply
            if len(self._replies) > REMEMBERED_REQUESTS:
                del self._replies[next(iter(self._replies))]
        return reply

    def submit(self, chunk: Chunk) -> None:
        """Queue an agent's actions if they answer the step that is due. A malformed chunk ends the episode."""
        run, self.heard_at = self._run, self._clock()
        if run is None or chunk.episode_id != run.log.episode_id:
            self.drop()
            return
        if run.agent_id not in (None, chunk.agent_id) and chunk.error and self.has_own_agent:
            self.stop(Outcome.ABORTED, "The policy node died in mid-episode")  # its successor says that it cannot go on
            return
        if run.agent_id not in (None, chunk.agent_id):
            self.stop(Outcome.ERROR, f"Two agents command one episode: {run.agent_id} and {chunk.agent_id}")
            return
        if chunk.error:
            self.stop(Outcome.ERROR, f"The agent failed: {chunk.error}")
            return
        if self._timing.realtime:
            is_due = chunk.step == run.log.step or run.answered < chunk.step < run.log.step  # the newest one wins
        else:
            is_due = run.question is not None and chunk.step == run.question.step
        if not is_due:
            self.drop()
        elif fault := self._fault(chunk):
            self.halt(f"The action for step {chunk.step} {fault}")
        else:
            self._accept(run, chunk)

    def drop(self) -> None:
        """Count an action that answers nothing."""
        self.dropped_actions += 1
        if self._run:
            self._run.log.stats.dropped_actions += 1

    def discount(self, episode_id: str, step: int, waited_ms: float) -> None:
        """The agent kept this step waiting while it served other sims."""
        if self._run and self._run.log.episode_id == episode_id:
            self._run.log.queued_ms[step] = waited_ms

    def excuse_agent(self, seconds: float) -> None:
        """The agent is alive, but waits for other sims or serves them. Its time limit starts anew after `seconds`."""
        self._excused_until = self._clock() + seconds

    def await_agent_anew(self) -> None:
        """The user's node is starting or being reset, so this episode begins with its first answer."""
        self._agent_heard = False

    def hear_agent(self) -> None:
        """In real time: the user's node has spoken, so the steps may begin."""
        if self._run and self._timing.await_agent and not self._agent_heard:
            self._run.log.stats.reset_s += self._clock() - self._run.asked_at
            self._run.asked_at, self._agent_heard = self._clock(), True

    def doubt(self, reason: str) -> None:
        """Note in the running episode a sentence that its score has to be read with."""
        if self._run:
            self._run.log.caveats[reason] = None

    def hear(self, progress: Progress) -> None:
        """Take a recorder's report."""
        now = self.current
        self._gate.hear(
            progress, self._clock(), may_join=now is not None and now.step == 0 and bool(now.time_step.images)
        )

    def stop(self, outcome: Outcome, error: str = "") -> bool:
        """End the running episode, if there is one."""
        run, self._run = self._run, None
        if run is None:
            return False
        if outcome.whole and run.agent_id is None:
            outcome, error = Outcome.ERROR, "No action arrived in the whole episode"
        if outcome.whole and run.is_trial:
            outcome = Outcome.DISCARDED
        run.log.stats.wall_s = self._clock() - run.began_at
        self.waiting_for = "a reset"
        episode = run.log.episode(outcome, error)
        if run.keeps_last_frame and outcome.whole and not episode.success:
            episode = replace(episode, last_frame=self._last_frame(run, episode))
        self._hooks.on_episode(episode)
        return True

    def halt(self, error: str) -> None:
        """End the running episode with an error after which it must not be tried again."""
        self.stop(Outcome.FATAL if self._in_run else Outcome.ERROR, error)

    def tick(self) -> float:
        """Take one step if the contract allows it. Returns the seconds for which nothing is to do."""
        if self._run is None:
            return math.inf
        try:
            return self._advance(self._run, self._clock())
        except Refused:
            raise
        except (_Fatal, UsageError) as error:
            self.halt(str(error))
        except RunError as error:
            self.stop(Outcome.ERROR, str(error))
        return 0.0

    def _start(self, request: ResetRequest) -> str:
        key = checked_key(request.key, self._description)
        if key.inference and self._timing.realtime:
            raise RunError(f"The inference {key.inference} is for lockstep, but this sim runs in real time")
        self.stop(Outcome.ABORTED)
        episode_id, began_at = uuid.uuid4().hex, self._clock()
        self._gate.begin(episode_id, request.recorders, began_at)
        images = request.images or self._gate.attached or bool(self._hooks.cameras_wanted(0))
        try:
            time_step = self._simulator.reset(key, images, request.previous_actions)
        except UsageError:
            raise
        except Exception as error:
            raise self._broken("reset", error) from error
        now = self._clock()
        self._gate.forgive(now - began_at)
        log = EpisodeLog(episode_id, key, time_step)
        log.stats.reset_s = now - began_at
        queue = ActionQueue(self._timing.queue_threshold if key.inference else 0)
        self._run = _Running(log, queue, request.max_steps, began_at, now + self._period, wants_images=images)
        self._run.keeps_last_frame = request.last_frame and bool(self._description.cameras)
        self._run.is_trial = request.trial
        if request.paced and not self._timing.realtime:
            self._run.pace = Pace(request.trial)
            self.doubt(PACED)
        self._announce(self._run, no_floats(), due=True)
        return episode_id

    @property
    def _period(self) -> float:
        return 1 / (self._description.fps * self._timing.speed)

    def _fault(self, chunk: Chunk) -> str:
        count, width = chunk.actions.size, self._description.width
        if count == 0:
            return "is empty"
        if (chunk.width or count) != width:
            names = ", ".join(self._description.action.names)
            return f"has {chunk.width or count} components, but the benchmark takes {width}: {names}"
        if count % width:
            return f"has {count} values, which is no multiple of its width {width}"
        return "" if np.isfinite(chunk.actions).all() else "holds NaN or infinity"

    def _accept(self, run: _Running, chunk: Chunk) -> None:
        actions = chunk.actions.reshape(-1, self._description.width)
        if run.question is not None:
            waited = self._clock() - run.asked_at
            if self._timing.await_agent and not self._agent_heard:
                run.log.stats.reset_s += waited  # the first wait for the user's node is mostly for it to start
            else:
                run.log.stats.agent_s += 0.0 if self._timing.realtime else waited
                run.slowest_s = max(run.slowest_s, waited)
                if chunk.new_inference:
                    run.log.inference_ms[chunk.step] = waited * 1000
        delay = 0
        if self._timing.realtime:
            actions = actions[min(run.log.step - chunk.step, len(actions) - 1) :]
        elif chunk.new_inference:
            delay = latency_steps(run.log.key.latency_ms, self._description.fps)
        run.queue.put(actions, chunk.step if chunk.new_inference else None, delay)
        run.agent_id, run.answered, run.question = chunk.agent_id, chunk.step, None
        run.wants_images = chunk.next_needs_images
        self._agent_heard = True
        self._hooks.on_chunk(chunk)

    def _advance(self, run: _Running, now: float) -> float:
        if run.ends_as and not self._awaits_last_answer(run):
            return self._end_when_due(run, run.ends_as, now)
        recorder = self._gate.blocker(run.log.step, now)
        if run.question is not None and now - max(run.asked_at, self._excused_until) > self._timing.timeout_s:
            raise self._timeout(run)
        # A recorder that has just matched this sim may have missed step 0, even if the agent has answered it.
        awaited = run.question or (run.latest if recorder and run.log.step == 0 else None)
        if awaited is not None and now >= run.repeat_at:
            run.repeat_s = min(2 * run.repeat_s, LAST_REPEAT_S)
            run.repeat_at = now + run.repeat_s
            self._hooks.on_observation(awaited, True)
        if run.ends_as:
            return FIRST_REPEAT_S / 10
        runs_free = self._timing.realtime and (self._agent_heard or not self._timing.await_agent)
        if recorder or (run.question is not None and not runs_free):
            self.waiting_for = f"the recorder '{recorder}'" if recorder else f"an action for step {run.log.step}"
            if self._timing.realtime and not runs_free:
                return self._let_time_pass(run, now)
            run.next_step_at = max(run.next_step_at, now)
            return FIRST_REPEAT_S / 10
        self.waiting_for = ""
        if self._timing.realtime:
            if now < run.next_step_at:
                return run.next_step_at - now
            run.next_step_at = max(run.next_step_at + self._period, now - CATCH_UP_S)
            self._hooks.before_step()
        elif run.pace and not self._timing.has_ticks:
            run.paced_until = run.paced_until or run.pace.next_due_at(now, self._period)
            if now < run.paced_until:
                return run.paced_until - now
            run.paced_until = None
        if self._run is run:  # the last moment's action may have ended the episode
            self._step(run)
        return 0.0

    def _let_time_pass(self, run: _Running, now: float) -> float:
        """The world waits at step 0 for the user's node, whose timers need sim time to go on."""
        assert run.latest is not None
        if now >= run.next_step_at:
            run.next_step_at = now + self._period
            run.latest = replace(run.latest, stamp_ns=self._next_stamp_ns())
            self._hooks.on_wait(run.latest)
        return min(run.next_step_at - now, FIRST_REPEAT_S / 10)

    def _next_stamp_ns(self) -> int:
        self._ticks += 1
        return round(self._ticks * 1e9 / self._description.fps)

    def _timeout(self, run: _Running) -> RunError:
        assert run.question is not None
        problem = f"No action for step {run.question.step} within {self._timing.timeout_s:g} s (--timeout_s)"
        if dropped := run.log.stats.dropped_actions:
            problem += f"; {dropped} were dropped for naming another episode, step or stamp"
        if self._hooks.driver_counts_steps():
            late = "The node's commands name no step, so a late one would be taken for the next."
            return _Fatal(f"{problem}. {late}{self._hooks.explain_wait()}")
        return RunError(problem + self._hooks.explain_wait())

    def _awaits_last_answer(self, run: _Running) -> bool:
        """In real time an episode can run out during an inference. Only the answer tells slow from crashed."""
        return self.has_own_agent and run.question is not None and run.agent_id is not None

    def _end_when_due(self, run: _Running, outcome: Outcome, now: float) -> float:
        if now < run.ends_at:
            return run.ends_at - now
        if not self._hooks.may_end(run.is_trial):
            return FIRST_REPEAT_S / 20
        blow_up = run.log.time_step.blow_up
        self.stop(outcome, blow_up and f"The physics blew up in step {run.log.step - 1} ({blow_up})")
        return 0.0

    def _step(self, run: _Running) -> None:
        log = run.log
        action, inferred_at = run.queue.take()
        if action is None:
            action = hold_action(self._description, log.last_action, log.time_step)
        capped = log.step + 1 == run.max_steps
        due = run.queue.is_low and run.question is None
        is_last = capped or log.step + 1 == self._simulator.step_limit
        is_seen = due and run.wants_images and not (is_last and self.has_own_agent)
        only = None if is_seen or self._gate.attached else self._hooks.cameras_wanted(log.step + 1)
        is_pictured = is_last and run.keeps_last_frame and not log.has_succeeded
        drawn = None if is_pictured else only
        started = self._clock()
        try:
            time_step = self._simulator.step(action, drawn is None or bool(drawn), drawn)
        except Exception as error:
            broken = self._broken(f"step {log.step}", error)
            # The actions may be the cause. An agent that does not repeat itself would get a second chance.
            raise _Fatal(broken) if self._timing.await_agent or self._timing.realtime else broken from error
        log.stats.step_s += self._clock() - started
        run.last_images = time_step.images
        if is_pictured and only is not None:
            time_step = replace(time_step, images={name: x for name, x in time_step.images.items() if name in only})
        log.add(action, inferred_at, replace(time_step, truncated=True) if capped or time_step.blow_up else time_step)
        self._announce(run, action, due and not log.time_step.done)
        if log.time_step.done and self._run is run:
            run.ends_as = _outcome(time_step)
            # A node that was a step behind still has an answer on its way. Only its silence shows that it was not.
            if self._hooks.driver_counts_steps():
                run.ends_at = self._clock() + SURPLUS_WAIT_S + 2 * run.slowest_s
            if not self._awaits_last_answer(run):
                self._end_when_due(run, run.ends_as, self._clock())

    def _announce(self, run: _Running, action: Floats, due: bool) -> None:
        log = run.log
        run.latest = Observation(log.episode_id, log.key, log.step, log.time_step, action, due, self._next_stamp_ns())
        if due:
            run.question, run.asked_at = run.latest, self._clock()
            run.repeat_s, run.repeat_at = FIRST_REPEAT_S, run.asked_at + FIRST_REPEAT_S
        self._hooks.on_observation(run.latest, False)

    def _last_frame(self, run: _Running, episode: Episode) -> bytes:
        if episode.outcome is Outcome.TERMINATED and not run.last_images and self._description.keyed:
            try:
                return thumbnail(draw_end_again(self._simulator, episode))
            except Exception as error:  # a picture must not cost a finished episode
                self._broken("a second run", error)
        return thumbnail(run.last_images)

    def _broken(self, during: str, error: Exception) -> RunError:
        with suppress(Exception):
            self._simulator.close()
        return RunError(f"The simulator failed in {during}: {explain(error)}")


def _outcome(last: TimeStep) -> Outcome:
    if last.blow_up:
        return Outcome.UNSTABLE
    return Outcome.TERMINATED if last.terminated else Outcome.TRUNCATED if last.truncated else Outcome.CAPPED
