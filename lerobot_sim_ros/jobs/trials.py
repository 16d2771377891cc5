"""Episodes that are neither scored nor saved. They find out whether a score can be trusted."""

import hashlib
import math
from collections.abc import Collection, Generator
from dataclasses import replace

import numpy as np

from ..core.allowances import refuse_unless_allowed
from ..core.caveats import MAY_NOT_REPEAT, PACED
from ..core.console import say
from ..core.errors import RunError
from ..core.identity import CHANGED, UNVERIFIABLE
from ..core.records import HELD, Description, Episode, EpisodeKey, Outcome, ResetRequest
from ..core.spec import RunSpec
from .dispatch import retry
from .schedule import Schedule

REPEATED_STEPS = 50  # of a finished episode, from its first action on
TIMED_S, FEWEST_TIMED_STEPS = 5.0, 20  # of sim time, for which a node is played at two speeds

# Yields the request of each trial, and is sent its episode. A trial that cannot be run raises a RunError at the yield.
type Script[T] = Generator[ResetRequest, Episode, T]


class Trials:
    """Runs a script's trials one by one. Until it has ended, the schedule hands out nothing else."""

    def __init__(self, schedule: Schedule, script: Script[None]) -> None:
        self._schedule, self._script = schedule, script
        self.request: ResetRequest | None = None  # of the trial that is due or running
        self.played: dict[EpisodeKey, Episode] = {}  # the first trial of each key
        self._begin(next(script, None))

    def settle(self, episode: Episode) -> None:
        """Take the episode of the running trial, whatever its outcome."""
        assert self._schedule.first is not None
        try:
            if episode.outcome is Outcome.DISCARDED:
                self.played.setdefault(episode.key, episode)
                self._begin(self._script.send(episode))
                return
            try:
                retry(self._schedule.first, episode)
            except RunError as error:
                self._begin(self._script.throw(error))
        except StopIteration:
            self._begin(None)

    def _begin(self, request: ResetRequest | None) -> None:
        self.request = request and replace(request, trial=True)
        self._schedule.first = Schedule([request.key]) if request else None


def needs_pacing(run: RunSpec, description: Description, key: EpisodeKey, max_steps: int) -> Script[bool]:
    """Find out whether the user's node acts otherwise at full speed than in real time, as a threaded one does.

    `max_steps` is the run's step cap, or 0.
    """
    is_users_node = description.settings["agent"]["kind"] == "external"
    if not is_users_node or run.benchmark.realtime or "untested_timing" in run.allowed:
        return False
    if not description.keyed:  # a trial would use up a start state
        return True
    steps = min(max_steps or math.inf, max(FEWEST_TIMED_STEPS, math.ceil(TIMED_S * description.fps)))
    say("Playing the start of an episode twice, to see whether the node's actions depend on the sim's speed")
    fast = yield ResetRequest(key, max_steps=int(steps))
    paced = yield ResetRequest(key, max_steps=int(steps), paced=True)
    if np.array_equal(fast.actions, paced.actions):
        return False
    say(
        "note: They differ, so the node infers on another thread, samples, or remembers earlier episodes. The run "
        "keeps to real time, and is marked as not repeatable."
    )
    return True


def verify_resume(
    stored: Episode, checks_agent: bool, checks_benchmark: bool, allowed: Collection[str]
) -> Script[None]:
    """Run a finished episode again, and refuse an agent or a benchmark that does not repeat it.

    Only the start is needed for an agent. A benchmark's success or reward may differ at any step.
    """
    checks_agent &= "unverified_agent" not in allowed
    checks_benchmark &= "changed_benchmark" not in allowed
    if not (checks_agent or checks_benchmark):
        return
    steps = stored.steps if checks_benchmark else _start_steps(stored)
    say(f"Repeating {steps} steps of {stored.key}, to check that nothing has changed")
    again = yield ResetRequest(stored.key, max_steps=steps, paced=PACED in stored.caveats)
    alike = _equal_actions(stored, again)
    if checks_benchmark and (step := _world_difference(stored, again, alike)) is not None:
        problem = f"The benchmark has changed: after the same actions, {stored.key} differs at step {step}."
        refuse_unless_allowed("changed_benchmark", allowed, f"{problem} One score would be of two different things.")
    if checks_agent and alike < min(steps, again.steps):
        problem = (
            f"The agent does not repeat the finished {stored.key}: its actions differ from step {alike} on. Either it "
            "has changed, and one score would be of two agents, or it samples or depends on timing."
        )
        refuse_unless_allowed("unverified_agent", allowed, problem)


def verify_at_end(first: Episode, trial: Episode | None, allowed: Collection[str]) -> Script[str]:
    """Repeat the start of the run's first episode. Return CHANGED if the agent now steadily acts otherwise.

    It is UNVERIFIABLE if the agent differs from itself too, and empty if all is well or the results say so already.
    `trial` is the same episode as it was played before the run, if it was.
    """
    if "untested_timing" in allowed or any(MAY_NOT_REPEAT in caveat for caveat in first.caveats):
        return ""
    request = ResetRequest(first.key, max_steps=_start_steps(first))
    again = yield request
    alike = _equal_actions(first, again)
    if alike == again.steps:
        return ""
    if trial and _equal_actions(trial, again) > alike:  # it acts as before the run, so the scored episode strayed
        return UNVERIFIABLE
    return CHANGED if np.array_equal(again.actions, (yield request).actions) else UNVERIFIABLE


def start_digest(key: EpisodeKey, max_steps: int) -> Script[str]:
    """Return a digest of the agent's first actions in this episode. `max_steps` is the run's step cap, or 0."""
    episode = yield ResetRequest(key, max_steps=min(max_steps or REPEATED_STEPS, REPEATED_STEPS))
    return hashlib.sha256(episode.actions.tobytes()).hexdigest()[:16]


def _start_steps(episode: Episode) -> int:
    held = int(np.argmax(episode.inferred_at != HELD)) if episode.inferred_at.size else 0
    return min(episode.steps, held + REPEATED_STEPS)


def _equal_actions(old: Episode, new: Episode) -> int:
    """Return for how many steps from their start two episodes have the same actions."""
    return _first_difference(old.actions.reshape(old.steps, -1), new.actions.reshape(new.steps, -1))


def _first_difference(old: np.ndarray, new: np.ndarray) -> int:
    """Return the index of the first row that differs, or the length of the shorter array."""
    shared = min(len(old), len(new))
    differs = (x.tobytes() != y.tobytes() for x, y in zip(old, new, strict=False))
    return next((index for index, is_different in enumerate(differs) if is_different), shared)


def _world_difference(stored: Episode, again: Episode, alike: int) -> int | None:
    """Return the first step whose state, reward or success differs although the `alike` first actions do not."""
    step = min(
        _first_difference(stored.digests[: alike + 1], again.digests),
        1 + _first_difference(stored.rewards[:alike], again.rewards),
        1 + _first_difference(stored.successes[:alike], again.successes),
    )
    return step if step <= alike or alike == again.steps < stored.steps else None
