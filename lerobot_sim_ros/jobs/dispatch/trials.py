"""Episodes that are neither scored nor saved. They find out whether a score can be trusted."""

import math
from collections.abc import Generator
from dataclasses import replace

import numpy as np

from ...core.episode.description import Description
from ...core.episode.records import Episode, EpisodeKey, Outcome, ResetRequest
from ...core.errors import RunError
from ...core.run.spec import RunSpec
from ...core.system.console import say
from .loop import retry
from .schedule import Schedule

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

    def on_episode(self, episode: Episode) -> None:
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
    is_users_node = any(agent["kind"] == "external" for agent in description.agents.values())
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
