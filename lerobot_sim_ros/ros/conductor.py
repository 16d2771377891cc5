"""Hands a job's episodes to sims until all are done. The job decides what they are for."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol, TextIO

from tqdm import tqdm

from ..errors import INTERRUPTED, RunError
from ..records import Description, Episode, EpisodeKey, Outcome, ResetRequest
from ..scoring.schedule import Schedule
from .link import SIM_TIMEOUT_S, SimLink
from .session import Session

ANNOUNCE_WAIT_S = 10.0


@dataclass(frozen=True)
class Crew:
    """The sims to conduct."""

    sims: list[str] = field(default_factory=list)  # namespaces; none means the node's own
    run_id: str = ""  # if set, other runs' sims are ignored
    helpers: list[str] = field(default_factory=list)  # nodes beside each sim: "agent", "recorder", "bag"
    timeout_s: float = SIM_TIMEOUT_S


class Job(Protocol):
    def begin(self, description: Description) -> Schedule: ...

    def request(self, key: EpisodeKey) -> ResetRequest: ...

    def settle(self, worker: object, episode: Episode) -> None:
        """Take an episode that a worker returned, whatever its outcome, and update the schedule."""

    def finish(self) -> None: ...

    def leave(self) -> str:
        """Stop early. Returns what was kept and how to go on."""


def say(text: str) -> None:
    (tqdm.write if sys.stderr.isatty() else print)(text, file=sys.stderr)


def reason_for_retry(episode: Episode) -> str:
    return episode.error or f"It was {episode.outcome} by another client"


def retry(schedule: Schedule, worker: object, episode: Episode) -> None:
    """Put the episode back into the schedule, or raise if another try is of no use."""
    reason = reason_for_retry(episode)
    if episode.outcome is Outcome.FATAL:
        raise RunError(f"{episode.key} could not be run: {reason}")
    schedule.fail(worker, reason, by_chance=episode.outcome is not Outcome.ERROR)
    say(f"Running {episode.key} again. {reason}")


def progress_bar(total: int, done: int) -> tqdm:
    if sys.stderr.isatty():
        return tqdm(total=total, initial=done, unit="episode", dynamic_ncols=True, smoothing=0.05)
    return _LogLines(total=total, initial=done, unit="episode", ncols=0, mininterval=10, smoothing=0.05, leave=False)


class _LogLines(tqdm):
    """A line now and then, for a log file or `ros2 launch`, which cannot redraw one."""

    @staticmethod
    def status_printer(file: TextIO) -> Callable[[str], object]:
        return lambda text: text and print(text, file=file, flush=True)


def conduct(session: Session, crew: Crew, job: Job) -> int:
    namespaces = crew.sims or [session.namespace]
    links = [SimLink(session, namespace, crew.run_id, tuple(crew.helpers), crew.timeout_s) for namespace in namespaces]
    schedule: Schedule | None = None
    waits: dict[str, float] = {}
    try:
        while session.running and not (schedule and schedule.done):
            for link in links:
                if link.busy and (episode := link.poll()):
                    job.settle(link.namespace, episode)
                if not link.busy and link.ready() and link.description:
                    link.waiting_for = ""
                    schedule = schedule or job.begin(link.description)
                    if key := schedule.take(link.namespace):
                        link.start(job.request(key))
            waits = _announce_long_waits(links, waits)
            if not (schedule and schedule.done):
                session.spin(0.1)
    except (RunError, OSError) as error:
        raise stopped_by(error, job) from error
    if not session.running:
        if kept := job.leave():
            say(f"Stopped. {kept}")
        return INTERRUPTED
    job.finish()
    return 0


def stopped_by(error: RunError | OSError, job: Job) -> RunError:
    """Leave the job in good order, and add to the error what was kept."""
    kind = type(error) if isinstance(error, RunError) else RunError
    return kind(f"{error}\n{job.leave()}".strip())


def _announce_long_waits(links: list[SimLink], since: dict[str, float]) -> dict[str, float]:
    now = time.monotonic()
    since = {link.waiting_for: since.get(link.waiting_for, now) for link in links if link.waiting_for}
    for what, began_at in since.items():
        if now - began_at > ANNOUNCE_WAIT_S:
            say(f"Waiting for {what}")
            since[what] = float("inf")
    return since
