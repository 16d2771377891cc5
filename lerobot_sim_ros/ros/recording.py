"""The job of a recording: run episodes until the dataset has enough. Recorder nodes write them."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ..allowances import refuse_unless_allowed
from ..datasets.folder import DatasetFolder
from ..datasets.layout import NOTICE, DatasetOptions, Index
from ..datasets.quota import Quota
from ..errors import UsageError, unknown
from ..records import Description, Episode, EpisodeKey, Outcome, ResetRequest
from ..scoring.schedule import RETRIES, Schedule
from ..sim.benchmarks import Adapter, adapter_for
from .conductor import progress_bar, retry, say

RECORDING_SEED = 1_000_000  # evaluation starts at 1000, so nobody tests on their training episodes


@dataclass(frozen=True)
class RecordOptions:
    num_episodes: int = 50  # in the finished dataset
    seed: int = RECORDING_SEED
    latency_ms: float = 0.0
    max_episode_steps: int = 0
    max_failures: int = 25
    task_id: int | None = None
    fps: float | None = None  # only checked against the benchmark's
    episode_time_s: float | None = None
    resume: bool = False
    command: str = "Repeat the command with --resume=true."
    allow: list[str] = field(default_factory=list)


@dataclass
class Recording:
    options: RecordOptions
    dataset: DatasetOptions
    max_steps: int = 0
    _folder: DatasetFolder | None = field(default=None, init=False)

    def begin(self, description: Description) -> Schedule:
        options = self.options
        if options.fps not in (None, description.fps):
            raise UsageError(f"The flags ask for {options.fps:g} fps, but the benchmark runs at {description.fps:g}.")
        tasks = [task for task in description.tasks if options.task_id in (None, task[1])]
        if not tasks:
            raise unknown("--robot.task_id", options.task_id, sorted({task_id for _, task_id in description.tasks}))
        timed = max(1, round(options.episode_time_s * description.fps)) if options.episode_time_s else 0
        self.max_steps = min(filter(None, (options.max_episode_steps, timed)), default=0)
        adapter = adapter_for(description.settings["sim"])
        episodes_each = -(-options.num_episodes // len(tasks))
        refuse_unless_allowed("repeated_starts", options.allow, adapter.repeated_starts(episodes_each))
        self._folder = DatasetFolder(self.dataset, description, options.resume, options.command)
        index, done = self._folder.index(), self._folder.count()
        saved, is_used = [entry.key for entry in index.episodes], _used_starts(index, adapter)
        self._quota = Quota(tasks, options.seed, options.latency_ms, saved, is_used, options.max_failures)
        keys = self._quota.first_keys(options.num_episodes - done)
        self._schedule = Schedule(keys, RETRIES if description.keyed else 0)
        self._bar = progress_bar(done + len(keys), done)
        return self._schedule

    def request(self, key: EpisodeKey) -> ResetRequest:
        return ResetRequest(key, max_steps=self.max_steps)

    def settle(self, worker: object, episode: Episode) -> None:
        assert self._folder is not None
        if episode.outcome is Outcome.REDO:
            self._schedule.put_back(worker)
        elif episode.outcome in (Outcome.ERROR, Outcome.FATAL, Outcome.ABORTED):
            retry(self._schedule, worker, episode)
        elif self._is_kept(episode, self._folder):
            self._schedule.finish(worker)
            self._quota.kept(episode.key)
            self._bar.update()
            say(f"Saved {episode.key}: {episode.steps} frames, {'success' if episode.success else 'no success'}")
        else:
            self._folder.skip(episode.key)
            self._schedule.finish(worker)
            self._schedule.add(self._quota.replacement(episode.key))

    def _is_kept(self, episode: Episode, folder: DatasetFolder) -> bool:
        from ..datasets.rows import fingerprint

        is_new = fingerprint(episode.actions, episode.rewards, episode.digests) not in folder.keyless
        return episode.outcome.whole and is_new and (episode.success or not self.dataset.only_successes)

    def finish(self) -> None:
        assert self._folder is not None
        self._bar.close()
        say(f"Merging the episodes. If that is cut off, {NOTICE} says how to finish it.")
        print(f"Recorded {self._folder.finish()} episodes: {self._folder.root}", flush=True)

    def leave(self) -> str:
        if self._folder is None:
            return ""
        self._bar.close()
        return f"{self._folder.count()} saved episodes are kept. To finish the dataset:\n  {self.options.command}"


def _used_starts(index: Index, adapter: Adapter) -> Callable[[EpisodeKey], bool]:
    """Another `--seed` or latency gives other keys, but may well give a start that the dataset has."""
    entries = [*index.episodes, *index.removed]
    keys = {*(entry.key for entry in entries), *index.skipped}
    recorded_by = {name: adapter_for(stored["settings"]["sim"]) for name, stored in index.descriptions.items()}
    starts = {recorded_by[entry.description].start_of(entry.key) for entry in entries}
    starts |= {adapter.start_of(key) for key in index.skipped}
    return lambda key: key in keys or adapter.start_of(key) in starts
