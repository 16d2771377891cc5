"""Runs test episodes, called trials, which check whether a score can be trusted. They are not scored or saved."""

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

TIMED_S, FEWEST_TIMED_STEPS = 5.0, 20  # The length of a timing trial, in sim seconds and in steps.

# A generator that yields the reset request of each trial, and receives the finished episode in return. If a trial
# cannot be run, the yield raises a RunError.
type Script[T] = Generator[ResetRequest, Episode, T]


class Trials:
    """Runs unscored test episodes one at a time, while all other episodes wait.

    `script` is a Python generator. It yields the request for each test episode, and receives the finished episode.
    """

    def __init__(self, schedule: Schedule, script: Script[None]) -> None:
        self._schedule, self._script = schedule, script
        self.request: ResetRequest | None = None  # The request of the trial that is due or running.
        self.played: dict[EpisodeKey, Episode] = {}  # The first trial of each episode key.
        self._begin(next(script, None))

    def on_episode(self, episode: Episode) -> None:
        """Send a finished test episode to the script that requested it, and queue the script's next test episode.

        If the episode ended in an error, retry it instead.
        """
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
    """Return whether the sim must be slowed to real time for the user's agent node.

    This plays the start of one episode twice, at full speed and in real time, and returns True if the actions differ.
    They typically differ if the node infers on another thread. `max_steps` is the run's step limit, or 0 for none.
    """
    is_users_node = any(agent["kind"] == "external" for agent in description.agents.values())
    if not is_users_node or run.benchmark.realtime or "untested_timing" in run.allowed:
        return False
    if not description.keyed:  # A test episode would use up a start state, so assume that real time is needed.
        return True
    steps = min(max_steps or math.inf, max(FEWEST_TIMED_STEPS, math.ceil(TIMED_S * description.fps)))
    say("Playing the start of an episode twice, to see whether the node's actions depend on the sim's speed")
    fast = yield ResetRequest(key, max_steps=int(steps))
    paced = yield ResetRequest(key, max_steps=int(steps), paced=True)
    if np.array_equal(fast.actions, paced.actions):
        return False
    say(
        "note: Your node acted differently at the two speeds, so it infers on another thread, is random, or keeps "
        "state between episodes. The run is slowed to real time, and is marked as not repeatable."
    )
    return True
