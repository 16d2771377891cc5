"""Implements the episode rules of docs/interface.md without ROS: method calls go in, and callbacks come out."""

import math
import time
import uuid
from collections.abc import Callable
from dataclasses import replace

from ...core.episode.conventions import hold_action
from ...core.episode.records import (
    Chunk,
    Floats,
    Observation,
    Outcome,
    Progress,
    ResetReply,
    ResetRequest,
    TimeStep,
    no_floats,
)
from ...core.errors import Refused, RunError, UsageError
from ..playback import Simulator
from .action_queue import ActionQueue
from .hooks import Hooks, Timing
from .log import EpisodeLog
from .recorders import RecorderGate
from .running import RunningEpisode
from .stepper import Stepper
from .time_modes import POLL_S, Lockstep, Pace, RealTime
from .validation import checked_key, chunk_fault

REMEMBERED_REQUESTS = 64
SURPLUS_WAIT_S = 0.1  # After the last step, wait this long plus twice the slowest answer for a surplus command.


class _Fatal(RunError):
    """Ends an episode with an error, and forbids a retry.

    A retry would either fail in the same way, or give the agent an unfair second chance.
    """


class EpisodeMachine:
    """Runs one episode at a time. Its owner passes in reset requests and actions, and calls `tick` in a loop."""

    def __init__(
        self,
        simulator: Simulator,
        timing: Timing,
        hooks: Hooks,
        clock: Callable[[], float] = time.monotonic,
        in_run: bool = False,
    ) -> None:
        """Set up the state machine, with no episode running.

        Set `in_run` if the episodes belong to an evaluation or a recording, which retries an episode after most errors.
        """
        self.clock, self._timing, self._hooks, self._in_run = clock, timing, hooks, in_run
        self._description, self._stepper = simulator.description, Stepper(simulator)
        self._mode = (RealTime if timing.realtime else Lockstep)(timing, self._description.fps, hooks)
        self._recorders = RecorderGate()
        self._replies: dict[str, ResetReply] = {}
        self._run: RunningEpisode | None = None
        self._agent_is_starting = timing.await_agent
        self._timeout_starts_at = -math.inf
        # The agent is our policy node, which reads only the observations that it has to answer.
        self.has_policy_node = in_run and not timing.await_agent
        self.dropped_actions = 0
        self.last_chunk_at = -math.inf
        self.waiting_for = "a reset"

    @property
    def current(self) -> Observation | None:
        """Return the latest observation of the running episode, or None if no episode is running."""
        return self._run.latest if self._run else None

    @property
    def log(self) -> EpisodeLog | None:
        """Return the record of the running episode's steps, or None if no episode is running."""
        return self._run.log if self._run else None

    @property
    def pace(self) -> Pace | None:
        """Return the `Pace` object that slows the running episode down to real time.

        The result is None if no episode is running, or if the episode's reset request did not ask for slowing down.
        """
        return self._mode.pace if self._run else None

    @property
    def awaits_action(self) -> bool:
        """Return whether the sim has published an observation that the agent has not answered yet."""
        return self._run is not None and self._run.unanswered is not None

    def reset(self, request: ResetRequest) -> ResetReply:
        """Start an episode, and abort any that is running. A request id that was seen before gets the same reply."""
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
        """Queue a chunk of actions from the agent, unless the sim no longer accepts actions for that chunk's step.

        A malformed chunk ends the episode.
        """
        run, self.last_chunk_at = self._run, self.clock()
        if run is None or chunk.episode_id != run.log.episode_id:
            self.count_dropped_action()
        elif run.agent_id not in (None, chunk.agent_id):
            if chunk.error and self.has_policy_node:  # A restarted policy node reports that it cannot continue.
                self.stop(Outcome.ABORTED, "The policy node died in mid-episode")
            else:
                self.stop(Outcome.ERROR, f"Two agents command one episode: {run.agent_id} and {chunk.agent_id}")
        elif chunk.error:
            self.stop(Outcome.ERROR, f"The agent failed: {chunk.error}")
        elif not self._mode.is_due(run, chunk.step):
            self.count_dropped_action()
        elif fault := chunk_fault(chunk, self._description):
            self.stop_without_retry(f"The action for step {chunk.step} {fault}")
        else:
            self._accept(run, chunk)

    def tick(self) -> float:
        """Take one step if the sim need not wait for anything. Return the seconds until this should be called again."""
        if self._run is None:
            return math.inf
        try:
            return self._advance(self._run, self.clock())
        except Refused:
            raise
        except (_Fatal, UsageError) as error:
            self.stop_without_retry(str(error))
        except RunError as error:
            self.stop(Outcome.ERROR, str(error))
        return 0.0

    def stop(self, outcome: Outcome, error: str = "") -> bool:
        """End the running episode with this outcome. Return false if no episode is running."""
        run, self._run = self._run, None
        if run is None:
            return False
        if outcome.is_complete and run.agent_id is None:
            outcome, error = Outcome.ERROR, "No action arrived in the whole episode"
        if outcome.is_complete and run.request.trial:
            outcome = Outcome.DISCARDED
        run.log.stats.wall_s = self.clock() - run.began_at
        self.waiting_for = "a reset"
        episode = run.log.episode(outcome, error)
        if run.request.last_frame and outcome.is_complete and not episode.success:
            episode = replace(episode, last_frame=self._stepper.last_frame(run, episode))
        self._hooks.on_episode(episode)
        return True

    def stop_without_retry(self, error: str) -> None:
        """End the running episode with an error after which a run must not retry it."""
        self.stop(Outcome.FATAL if self._in_run else Outcome.ERROR, error)

    def add_caveat(self, caveat: str) -> None:
        """Attach a warning to the running episode. The results show the warning next to the score."""
        if self._run:
            self._run.log.caveats[caveat] = None

    def count_dropped_action(self) -> None:
        """Count an action that was ignored, because it is not for a step that the sim is waiting for."""
        self.dropped_actions += 1
        if self._run:
            self._run.log.stats.dropped_actions += 1

    def record_queue_wait(self, episode_id: str, step: int, waited_ms: float) -> None:
        """Record how long a step's observation waited while the agent was busy with other sims.

        That time is not counted as inference latency.
        """
        if self._run and self._run.log.episode_id == episode_id:
            self._run.log.queued_ms[step] = waited_ms

    def extend_action_timeout(self, seconds: float) -> None:
        """Restart the action timeout `seconds` from now, for an agent that is alive but cannot answer yet."""
        self._timeout_starts_at = self.clock() + seconds

    def on_agent_starting(self) -> None:
        """Note that the user's ROS node is starting or being reset.

        The episode then waits for the node's first action.
        """
        self._agent_is_starting = self._timing.await_agent

    def on_agent_started(self) -> None:
        """Let an episode in real time begin, because the user's node has sent its first command."""
        if self._run and self._agent_is_starting:
            self._run.log.stats.reset_s += self.clock() - self._run.asked_at
            self._run.asked_at, self._agent_is_starting = self.clock(), False

    def on_recorder_progress(self, progress: Progress) -> None:
        """Store a recorder's report of the last step that it has received."""
        now = self.current
        may_join = now is not None and now.step == 0 and bool(now.time_step.images)
        self._recorders.on_progress(progress, self.clock(), may_join)

    def _start(self, request: ResetRequest) -> str:
        key = checked_key(request.key, self._description)
        if key.inference and self._timing.realtime:
            raise RunError(f"The inference type {key.inference} needs lockstep, but this sim runs in real time")
        self.stop(Outcome.ABORTED)
        episode_id, began_at = uuid.uuid4().hex, self.clock()
        self._recorders.begin(episode_id, request.recorders, began_at)
        images = request.images or self._recorders.attached or bool(self._hooks.cameras_wanted(0))
        log = EpisodeLog(episode_id, key, self._stepper.reset(key, images, request.previous_actions))
        now = self.clock()
        log.stats.reset_s = now - began_at
        self._recorders.extend_timeouts(now - began_at)
        queue = ActionQueue(self._timing.queue_threshold if key.inference else 0)
        request = replace(request, last_frame=request.last_frame and bool(self._description.cameras))
        self._run = run = RunningEpisode(request, log, queue, began_at, wants_images=images)
        self._mode.begin(run, now)
        self._publish_step(run, no_floats(), is_due=True)
        return episode_id

    def _accept(self, run: RunningEpisode, chunk: Chunk) -> None:
        if run.unanswered is not None:
            waited_s = self.clock() - run.asked_at
            if self._agent_is_starting:
                run.log.stats.reset_s += waited_s  # Most of the first wait is for the user's node to start.
            else:
                run.log.stats.agent_s += waited_s if self._mode.waits_for_agent(False) else 0.0
                run.slowest_answer_s = max(run.slowest_answer_s, waited_s)
                if chunk.new_inference:
                    run.log.inference_ms[chunk.step] = waited_s * 1000
        self._mode.enqueue(run, chunk, chunk.actions.reshape(-1, self._description.width))
        run.agent_id, run.answered_step, run.unanswered = chunk.agent_id, chunk.step, None
        run.wants_images, self._agent_is_starting = chunk.next_needs_images, False
        self._hooks.on_chunk(chunk)

    def _advance(self, run: RunningEpisode, now: float) -> float:
        if run.ends_as and not self._awaits_last_answer(run):
            return self._end_when_due(run, run.ends_as, now)
        recorder = self._recorders.blocker(run.log.step, now)
        if run.unanswered and now - max(run.asked_at, self._timeout_starts_at) > self._timing.timeout_s:
            raise self._timeout(run, run.unanswered)
        # A recorder that has just matched this sim may have missed step 0, even if the agent has answered it.
        awaited = run.unanswered or (run.latest if recorder and run.log.step == 0 else None)
        if awaited and run.take_repeat(now):
            self._hooks.on_observation(awaited, True)
        if run.ends_as:
            return POLL_S
        if recorder or (run.unanswered and self._mode.waits_for_agent(self._agent_is_starting)):
            self.waiting_for = f"the recorder '{recorder}'" if recorder else f"an action for step {run.log.step}"
            return self._mode.stand_still(run, now, self._agent_is_starting)
        self.waiting_for = ""
        idle_s = self._mode.time_until_step(now)
        if not idle_s and self._run is run:  # An action that came at the last moment may have ended the episode.
            self._step(run)
        return idle_s

    def _timeout(self, run: RunningEpisode, unanswered: Observation) -> RunError:
        problem = f"No action for step {unanswered.step} within {self._timing.timeout_s:g} s (--timeout_s)"
        if dropped := run.log.stats.dropped_actions:
            problem += f"; {dropped} action(s) were dropped for naming a different episode, step or stamp"
        if self._hooks.commands_are_counted():
            late = "Your node's commands carry no step number, so a late one would be applied to the wrong step."
            return _Fatal(f"{problem}. {late}{self._hooks.explain_wait()}")
        return RunError(problem + self._hooks.explain_wait())

    def _step(self, run: RunningEpisode) -> None:
        log = run.log
        action, inferred_at = run.queue.take()
        if action is None:
            action = hold_action(self._description, log.last_action, log.time_step)
        is_due = run.queue.is_low and run.unanswered is None
        agent_looks = is_due and run.wants_images and not (self.has_policy_node and self._stepper.is_last_step(run))
        cameras = None if agent_looks or self._recorders.attached else self._hooks.cameras_wanted(log.step + 1)
        started_at = self.clock()
        try:
            time_step = self._stepper.step(run, action, cameras)
        except RunError as error:
            # The actions may be the cause. A retry would give a second chance to an agent that does not repeat itself.
            if self._timing.await_agent or self._timing.realtime:
                raise _Fatal(error) from error
            raise
        log.stats.step_s += self.clock() - started_at
        is_cut_short = log.step + 1 == run.request.max_steps or time_step.blow_up
        log.add(action, inferred_at, replace(time_step, truncated=True) if is_cut_short else time_step)
        self._publish_step(run, action, is_due and not log.time_step.done)
        if log.time_step.done and self._run is run:
            run.ends_as = _outcome(time_step)
            # If the user's node lags one step behind, one more command will arrive. Wait to see that none does.
            if self._hooks.commands_are_counted():
                run.ends_at = self.clock() + SURPLUS_WAIT_S + 2 * run.slowest_answer_s
            if not self._awaits_last_answer(run):
                self._end_when_due(run, run.ends_as, self.clock())

    def _publish_step(self, run: RunningEpisode, action: Floats, is_due: bool) -> None:
        log, stamp_ns = run.log, self._mode.next_stamp_ns()
        run.latest = Observation(log.episode_id, log.key, log.step, log.time_step, action, is_due, stamp_ns)
        if is_due:
            run.ask(run.latest, self.clock())
        self._hooks.on_observation(run.latest, False)

    def _awaits_last_answer(self, run: RunningEpisode) -> bool:
        """Return whether the policy node still has to answer an observation before the episode may be finished.

        An episode can end in the middle of an inference. The answer is still needed, as proof that the agent did not
        crash.
        """
        return self.has_policy_node and run.unanswered is not None and run.agent_id is not None

    def _end_when_due(self, run: RunningEpisode, outcome: Outcome, now: float) -> float:
        if now < run.ends_at:
            return run.ends_at - now
        if not run.is_end_checked:
            self._hooks.check_end(run.request.trial)
            run.is_end_checked = True
        if not self._hooks.may_end():
            return POLL_S / 2
        blow_up = run.log.time_step.blow_up
        self.stop(outcome, f"The physics blew up in step {run.log.step - 1} ({blow_up})" if blow_up else "")
        return 0.0


def _outcome(last: TimeStep) -> Outcome:
    if last.blow_up:
        return Outcome.UNSTABLE
    return Outcome.TERMINATED if last.terminated else Outcome.TRUNCATED if last.truncated else Outcome.CAPPED
