"""Runs the loop that hands a job's episodes to the sims until all episodes are done."""

import time
from collections.abc import Sequence
from copy import copy
from typing import Protocol

from ...core.episode.description import Description
from ...core.episode.records import Episode, EpisodeKey, Outcome, ResetRequest
from ...core.errors import RunError
from ...core.system.console import say
from .schedule import Schedule
from .sims import SimGroup, SimPool

ANNOUNCE_WAIT_S = 10.0


class Job(Protocol):
    """Decides which episodes to run and what to do with their results. Evaluation and recording are jobs."""

    def begin(self, description: Description) -> Schedule:
        """Open the job's output files, and return the episodes to run. `description` says what the sims simulate."""

    def on_sim_ready(self, description: Description) -> None:
        """Inspect a sim before it runs its first episode. This is called again if the sim restarts."""
        return

    def request(self, key: EpisodeKey) -> ResetRequest:
        """Return the reset request that starts the episode with this episode key."""

    def on_episode(self, episode: Episode) -> None:
        """Handle an episode that has ended, with any outcome, and update the schedule."""

    def finish(self) -> None:
        """Complete the job's output files after all episodes have run."""

    def abandon(self) -> str:
        """Stop the job early, and return a message that says what was saved and how to resume."""


def dispatch_episodes(job: Job, pool: SimPool) -> bool:
    """Run the job's episodes on the pool's sims. Return true if all are done, so that the job can be finished."""
    try:
        is_done = _dispatch(job, pool)
    except KeyboardInterrupt:
        is_done = False
    except (RunError, OSError) as error:
        stop = copy(error) if isinstance(error, RunError) else RunError()
        stop.args = (f"{error}\n{job.abandon()}".strip(),)
        raise stop from error
    if not is_done and (kept := job.abandon()):
        say(f"Stopped. {kept}")
    return is_done


def _dispatch(job: Job, pool: SimPool) -> bool:
    schedule: Schedule | None = None
    waits, seen = _WaitReporter(), set[str]()
    while True:
        groups = pool.groups()
        for group in groups if schedule or pool.may_begin() else ():
            for episode in group.poll():
                job.on_episode(episode)
            if group.ready():
                schedule = schedule or job.begin(group.descriptions[0])
                for description in (x for x in group.descriptions if x.instance_id not in seen):
                    seen.add(description.instance_id)
                    job.on_sim_ready(description)
                group.start([job.request(key) for key in schedule.take(group, group.host)])
        if schedule and schedule.done:
            return True
        waits.report(groups, ANNOUNCE_WAIT_S * (pool.rows if schedule else 1))
        if not pool.wait():
            return False


def reason_for_retry(episode: Episode) -> str:
    """Return a message that says why an incomplete episode must run again."""
    return episode.error or f"It was {episode.outcome} by another client"


def retry(schedule: Schedule, episode: Episode) -> None:
    """Put an episode that ended in an error back into the schedule. Raise a RunError if a retry cannot help."""
    reason = reason_for_retry(episode)
    if episode.outcome is Outcome.FATAL:
        schedule.finish(episode.key)
        raise RunError(f"{episode.key} could not be run: {reason}")
    schedule.fail(episode.key, reason, is_transient=episode.outcome is not Outcome.ERROR)
    say(f"Running {episode.key} again. {reason}")


class _WaitReporter:
    """Prints what the sims are waiting for, once the wait is long or a sim reports a likely cause."""

    def __init__(self) -> None:
        self._since: dict[str, float] = {}
        self._reported: set[str] = set()

    def report(self, groups: Sequence[SimGroup], after_s: float) -> None:
        now, waits = time.monotonic(), [group.waiting_for.split("\n") for group in groups if group.waiting_for]
        self._since = {what: self._since.get(what, now) for what, *_ in waits}
        for what, *causes in waits:
            new = [line for line in causes if line not in self._reported]
            if new or now - self._since[what] > after_s:
                say("\n  ".join([f"Waiting for {what}", *new]))
                self._since[what] = float("inf")
                self._reported.update(new)
