"""The job of an evaluation: episodes into the journal and the bag, and at the end the results."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..bags.storage import RawMessage
from ..bags.writer import McapFile, own_files, remove_own_files, seal, start_file
from ..errors import RunError, UsageError
from ..files import JOURNAL, RERUNS, lock_folder
from ..records import Benchmark, Description, Episode, EpisodeKey, Outcome, ResetRequest, no_floats
from ..scoring.folder import has_episodes, refuse_overwriting
from ..scoring.journal import Header, Journal, Protocol
from ..scoring.reruns import Rerun, add_reruns
from ..scoring.results import Results
from ..scoring.schedule import RETRIES, Schedule
from . import convert
from .conductor import progress_bar, reason_for_retry, retry, say

SCORED = (Outcome.TERMINATED, Outcome.TRUNCATED, Outcome.CAPPED, Outcome.UNSTABLE)


@dataclass(frozen=True)
class EvalOptions:
    output_dir: str
    n_episodes: int = 50
    seed: int = 1000
    max_episode_steps: int | None = None
    latencies_ms: list[float] = field(default_factory=lambda: [0.0])
    shard: list[int] = field(default_factory=lambda: [0, 1])
    resume: bool = False
    fail_below: float = 0.0
    videos: int = 0
    server: dict[str, Any] | None = None  # where to film a served simulator
    full_bag: bool = False  # a bag writer node fills bag/, not the evaluator
    smoke: bool = False
    settings: dict[str, Any] = field(default_factory=lambda: {"agent": {"kind": "external"}, "speed": 1.0})
    provenance: dict[str, Any] = field(default_factory=lambda: {"checkpoint": None})


def start_episode_bag(journal: Journal) -> McapFile:
    """Rewrite `bag/` from the journal, in key order, and leave it open for more."""

    def messages() -> Iterator[RawMessage]:
        yield convert.encode("/sim/description", convert.description_message(journal.header.description))
        yield from map(_bagged, journal.episodes())

    return start_file(journal.path.with_name("bag"), 0, messages())


def _bagged(episode: Episode) -> RawMessage:
    return convert.encode("/sim/episode", convert.episode_message(episode))


def conclude(journal: Journal, videos: dict[EpisodeKey, Path], with_bag: bool = True) -> Results:
    if with_bag:
        start_episode_bag(journal).close()
        seal(journal.path.with_name("bag"))
    results = Results(journal, videos)
    results.write()
    print(f"\n{results.table()}\nResults: {results.folder / 'report.html'}", flush=True)
    return results


def gate(results: Results, fail_below: float) -> None:
    total = results.metrics["overall"]
    if 100 * total["n_success"] < fail_below * total["n_episodes"]:
        raise RunError(f"Success is {total['pc_success']:.1f}%{results.condition}, below --fail_below={fail_below:g}.")


class Evaluation:
    def __init__(self, options: EvalOptions) -> None:
        self._options, self._folder = options, Path(options.output_dir)
        self._journal: Journal | None = None
        self._bag: McapFile | None = None
        self._timed_until: float | None = None  # the journal's episodes account for the time up to here
        self._awaits_node = options.settings["agent"]["kind"] == "external"

    def begin(self, description: Description) -> Schedule:
        options = self._options
        protocol = Protocol(options.n_episodes, options.seed, options.max_episode_steps, options.latencies_ms)
        settings = {**options.settings, "full_bag": options.full_bag}
        index, count = options.shard
        header = Header(description, protocol, settings, options.provenance, options.smoke, (index, count))
        if count > (total := len(protocol.keys(description))):
            raise UsageError(f"--shard={index}/{count} asks for more shards than the run's {total} episodes.")
        self._folder.mkdir(parents=True, exist_ok=True)
        self._lock = lock_folder(self._folder)
        journal = self._open_journal(header)
        if options.full_bag:
            seal(self._folder / "bag")
        else:
            self._bag = start_episode_bag(journal)
        self._journal, self._successes = journal, sum(episode.success for episode in journal.episodes())
        # To an agent that sees, a chained task must look as in lerobot-eval: so each episode follows the one
        # before it, which a shard that starts in mid-task has to run too.
        sees = options.settings["agent"]["kind"] in ("checkpoint", "external") and description.mode == "lockstep"
        self._chained = {task for task in description.tasks if sees and description.is_chained(task)}
        keys = journal.missing()
        while keys and self._follows(keys[0]) and keys[0].previous not in journal:
            keys.insert(0, keys[0].previous)
        self._bar = progress_bar(len(journal) + len(keys), len(journal))
        self._schedule = Schedule(keys, RETRIES if description.keyed else 0, self._chained)
        return self._schedule

    def _open_journal(self, header: Header) -> Journal:
        path = self._folder / JOURNAL
        refuse_overwriting(self._folder, self._options.resume)
        own_files(self._folder / "bag")  # refuses a foreign bag before anything is changed
        if has_episodes(self._folder):
            return Journal(path).resumed(header)
        # An earlier run here finished no episode. If this is the same run again, its errors still count.
        if not (path.exists() and Journal(path).header.identity() == header.identity()):
            (self._folder / RERUNS).unlink(missing_ok=True)
        remove_own_files(self._folder / "bag")
        return Journal.create(path, header)

    def request(self, key: EpisodeKey) -> ResetRequest:
        assert self._journal is not None
        self._timed_until = self._timed_until or time.monotonic()
        before = self._journal.episode(key.previous).actions if self._follows(key) else no_floats()
        return ResetRequest(key, max_steps=self._options.max_episode_steps or 0, previous_actions=before)

    def _follows(self, key: EpisodeKey) -> bool:
        return key.task in self._chained and key.episode_index > 0

    def settle(self, worker: object, episode: Episode) -> None:
        assert self._journal is not None and self._timed_until is not None
        if episode.outcome not in SCORED:
            add_reruns(self._folder, [Rerun(episode.key, reason_for_retry(episode))])
            retry(self._schedule, worker, episode)
            return
        now = time.monotonic()
        if self._awaits_node:  # the first reset lasts until the user's node has started
            first_action_at = now - episode.effort.wall_s + episode.effort.reset_s
            self._timed_until, self._awaits_node = max(self._timed_until, first_action_at), False
        if self._journal.add(episode, now - self._timed_until):
            self._timed_until = now
            if self._bag:
                self._bag.write(_bagged(episode))
                self._bag.sync()
            self._successes += episode.success
            self._bar.set_postfix_str(f"success {self._successes / len(self._journal):.1%}", refresh=False)
            self._bar.update()
        self._schedule.finish(worker)

    def finish(self) -> None:
        assert self._journal is not None
        self._bar.close()
        self._close_bag()
        videos: dict[EpisodeKey, Path] = {}
        if self._options.videos:
            Results(self._journal, {}).write()  # filming is slow, and must not cost the scores
            say(f"The scores are in {self._folder}. Filming.")
            videos = self._film(self._journal)
        gate(conclude(self._journal, videos, with_bag=not self._options.full_bag), self._options.fail_below)

    def leave(self) -> str:
        if self._journal is None:
            return ""
        self._bar.close()
        with suppress(OSError):  # on a full disk it stays as a kill leaves it, and a resume repairs it
            self._close_bag()
        if not len(self._journal):
            return ""
        kept = f"{len(self._journal)} finished episodes are kept"
        if not self._journal.header.description.keyed:
            return f"{kept} in {self._journal.path}."
        return f"{kept}. To go on, repeat the command with --resume=true --output_dir={self._folder}"

    def _close_bag(self) -> None:
        bag, self._bag = self._bag, None
        if bag:
            bag.close()
            seal(self._folder / "bag")

    def _film(self, journal: Journal) -> dict[EpisodeKey, Path]:
        from ..bags.resimulate import resimulate
        from ..bags.video import VideoWriter, place_for_video
        from ..sim.simulator import open_simulator

        description, videos = journal.header.description, {}
        settings = {name: value for name, value in description.settings.items() if name != "agent"}
        simulator = open_simulator(Benchmark(**{**settings, "server": self._options.server}))
        try:
            for episode in journal.episodes():
                if episode.key.episode_index >= self._options.videos:
                    continue
                path = place_for_video(self._folder / "videos", episode)
                if not path.exists():
                    video = VideoWriter(path, description, episode.episode_id)
                    for observation in resimulate(simulator, description, episode, images=True):
                        video.add(observation)
                    video.save()
                videos[episode.key] = path
        finally:
            simulator.close()
        return videos
