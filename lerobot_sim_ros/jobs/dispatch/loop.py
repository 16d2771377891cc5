"""Hands a job's episodes to sims until all are done. The job decides what they are for."""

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
    """What the episodes are run for: an evaluation, a recording or a timing."""

    def begin(self, description: Description) -> Schedule:
        """Open the outputs for this sim, and say which episodes are to run."""

    def on_sim_ready(self, description: Description) -> None:
        """Note a sim that is about to run episodes. One that was started again is met anew."""
        return

    def request(self, key: EpisodeKey) -> ResetRequest:
        """How an episode of the schedule is to start."""

    def on_episode(self, episode: Episode) -> None:
        """Take an episode that a worker returned, whatever its outcome, and update the schedule."""

    def finish(self) -> None:
        """Complete the outputs, once the schedule is done."""

    def abandon(self) -> str:
        """Stop early. Returns what was kept and how to go on."""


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
    waits, met = _Waits(), set[str]()
    while True:
        groups = pool.groups()
        for group in groups if schedule or pool.may_begin() else ():
            for episode in group.poll():
                job.on_episode(episode)
            if group.ready():
                schedule = schedule or job.begin(group.descriptions[0])
                for description in (x for x in group.descriptions if x.instance_id not in met):
                    met.add(description.instance_id)
                    job.on_sim_ready(description)
                group.start([job.request(key) for key in schedule.take(group, group.host)])
        if schedule and schedule.done:
            return True
        waits.announce(groups, ANNOUNCE_WAIT_S * (pool.rows if schedule else 1))
        if not pool.wait():
            return False


def reason_for_retry(episode: Episode) -> str:
    """Why an episode that is not whole has to run again."""
    return episode.error or f"It was {episode.outcome} by another client"


def retry(schedule: Schedule, episode: Episode) -> None:
    """Put the episode back into the schedule, or raise if another try is of no use."""
    reason = reason_for_retry(episode)
    if episode.outcome is Outcome.FATAL:
        schedule.finish(episode.key)
        raise RunError(f"{episode.key} could not be run: {reason}")
    schedule.fail(episode.key, reason, by_chance=episode.outcome is not Outcome.ERROR)
    say(f"Running {episode.key} again. {reason}")


class _Waits:
    """Tells the user what the sims have long been waiting for, and at once what is found to be a likely cause."""

    def __init__(self) -> None:
        self._since: dict[str, float] = {}
        self._said: set[str] = set()

    def announce(self, groups: Sequence[SimGroup], after_s: float) -> None:
        now, waits = time.monotonic(), [group.waiting_for.split("\n") for group in groups if group.waiting_for]
        self._since = {what: self._since.get(what, now) for what, *_ in waits}
        for what, *findings in waits:
            new = [line for line in findings if line not in self._said]
            if new or now - self._since[what] > after_s:
                say("\n  ".join([f"Waiting for {what}", *new]))
                self._since[what] = float("inf")
                self._said.update(new)
