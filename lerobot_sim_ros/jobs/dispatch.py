"""Hands a job's episodes to sims until all are done. The job decides what they are for."""

import time
from collections.abc import Callable, Hashable, Sequence
from typing import Protocol

from ..core.console import say
from ..core.errors import RunError
from ..core.records import Description, Episode, EpisodeKey, Outcome, ResetRequest
from .schedule import Schedule

ANNOUNCE_WAIT_S = 10.0


class SimClient(Protocol):
    """One sim with its agent, however it is reached. No method blocks."""

    description: Description | None  # None until the sim has been heard
    waiting_for: str  # what holds it up, for the user; empty if nothing does

    @property
    def busy(self) -> bool:
        """Whether an episode was started that `poll` has not yet returned."""

    def ready(self) -> bool:
        """Whether an episode can start. Raises a RunError once that has taken too long."""

    def start(self, request: ResetRequest) -> None:
        """Begin an episode."""

    def poll(self) -> Episode | None:
        """The episode once it is over, whatever its outcome."""


class Job(Protocol):
    """What the episodes are run for: an evaluation or a recording."""

    def begin(self, description: Description) -> Schedule:
        """Open the outputs for this sim, and say which episodes are to run."""

    def request(self, key: EpisodeKey) -> ResetRequest:
        """How an episode of the schedule is to start."""

    def settle(self, worker: Hashable, episode: Episode) -> None:
        """Take an episode that a worker returned, whatever its outcome, and update the schedule."""

    def finish(self) -> None:
        """Complete the outputs, once the schedule is done."""

    def leave(self) -> str:
        """Stop early. Returns what was kept and how to go on."""


def dispatch_episodes(job: Job, clients: Sequence[SimClient], wait: Callable[[], bool]) -> bool:
    """Run the job, and say whether it finished. `wait` lets the clients hear their sims, and is false to stop."""
    schedule: Schedule | None = None
    waits: dict[str, float] = {}
    try:
        while True:
            for worker, client in enumerate(clients):
                if client.busy and (episode := client.poll()):
                    job.settle(worker, episode)
                if not client.busy and client.ready() and client.description:
                    client.waiting_for = ""
                    schedule = schedule or job.begin(client.description)
                    if key := schedule.take(worker):
                        client.start(job.request(key))
            if schedule and schedule.done:
                break
            waits = _announce_long_waits(clients, waits)
            if not wait():
                if kept := job.leave():
                    say(f"Stopped. {kept}")
                return False
    except (RunError, OSError) as error:
        raise stopped_by(error, job) from error
    job.finish()
    return True


def reason_for_retry(episode: Episode) -> str:
    """Why an episode that is not whole has to run again."""
    return episode.error or f"It was {episode.outcome} by another client"


def retry(schedule: Schedule, worker: Hashable, episode: Episode) -> None:
    """Put the episode back into the schedule, or raise if another try is of no use."""
    reason = reason_for_retry(episode)
    if episode.outcome is Outcome.FATAL:
        raise RunError(f"{episode.key} could not be run: {reason}")
    schedule.fail(worker, reason, by_chance=episode.outcome is not Outcome.ERROR)
    say(f"Running {episode.key} again. {reason}")


def stopped_by(error: RunError | OSError, job: Job) -> RunError:
    """Leave the job in good order, and add to the error what was kept."""
    kind = type(error) if isinstance(error, RunError) else RunError
    return kind(f"{error}\n{job.leave()}".strip())


def _announce_long_waits(clients: Sequence[SimClient], since: dict[str, float]) -> dict[str, float]:
    now = time.monotonic()
    since = {client.waiting_for: since.get(client.waiting_for, now) for client in clients if client.waiting_for}
    for what, began_at in since.items():
        if now - began_at > ANNOUNCE_WAIT_S:
            say(f"Waiting for {what}")
            since[what] = float("inf")
    return since
