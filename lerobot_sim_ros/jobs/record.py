"""Runs `record`: schedules episodes until the dataset has enough of them. Recorder nodes write the data."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import override

from tqdm import tqdm

from ..core.conditions import canonical_condition
from ..core.episode.description import Description
from ..core.episode.records import Cell, Episode, EpisodeKey, Outcome, ResetRequest
from ..core.errors import UsageError, unknown
from ..core.inference import canonical_inference
from ..core.run.allowances import refuse_unless_allowed
from ..core.run.identity import require_same_simulator
from ..core.run.spec import RunSpec
from ..core.system.console import progress_bar, say, say_once
from ..sim.benchmarks import Adapter, adapter_for
from ..storage.datasets.folder import DatasetFolder
from ..storage.datasets.layout import NOTICE, Index
from .dispatch.advice import SpeedAdvice
from .dispatch.loop import Job, retry
from .dispatch.schedule import RETRIES, Schedule
from .dispatch.trials import Script, Trials, needs_pacing
from .recording_targets import RecordingTargets


class RecordingJob(Job):
    """Schedules the episodes of a recording, and merges them into one LeRobot dataset at the end."""

    def __init__(self, run: RunSpec, batch_size: int) -> None:
        self._run, self._batch_size = run, batch_size
        self._folder: DatasetFolder | None = None
        self._bar: tqdm | None = None
        self._is_paced = False
        self._advice = SpeedAdvice(run.outputs.speed_advice)

    @override
    def begin(self, description: Description) -> Schedule:
        run, recording = self._run, self._run.outputs.recording
        if recording.fps not in (None, description.fps):
            raise UsageError(f"The flags ask for {recording.fps:g} fps, but the benchmark runs at {description.fps:g}.")
        tasks = [task for task in description.tasks if recording.task_id in (None, task[1])]
        if not tasks:
            raise unknown("--robot.task_id", recording.task_id, sorted({task_id for _, task_id in description.tasks}))
        timed = max(1, round(recording.episode_time_s * description.fps)) if recording.episode_time_s else 0
        self._max_steps = min(filter(None, (run.benchmark.max_episode_steps, timed)), default=0)
        adapter = adapter_for(description.simulator.sim)
        episodes_each = math.ceil(recording.total / len(tasks))
        refuse_unless_allowed("repeated_starts", run.allowed, adapter.repeated_starts(episodes_each))
        command = recording.stored_command or recording.command
        self._folder = DatasetFolder(run.outputs.dataset, description, run.outputs.resume, command)
        index, done = self._folder.index(), self._folder.count()
        saved, is_used = [entry.key for entry in index.episodes], _used_starts(index, adapter, run.allowed)
        (latency_ms,), (inference,) = run.conditions.latencies_ms, map(canonical_inference, run.conditions.inferences)
        cells = [
            Cell("", canonical_condition(condition), latency_ms, inference) for condition in description.conditions
        ]
        starts = None if "repeated_starts" in run.allowed else adapter.stored_starts
        self._targets = RecordingTargets(
            tasks, cells, run.episodes.seed, saved, is_used, recording.max_failures, starts
        )
        keys = self._targets.first_keys(recording.total - done)
        if recording.total < len(cells):
            say(f"note: {recording.total} episode(s) cover only that many of the {len(cells)} conditions.")
        self._schedule = Schedule(keys, self._batch_size, RETRIES if description.keyed else 0)
        self._bar = progress_bar(done + len(keys), done)
        self._description = description
        self._trials = Trials(self._schedule, self._test_timing(keys))
        return self._schedule

    def _test_timing(self, keys: Sequence[EpisodeKey]) -> Script[None]:
        if keys:
            self._is_paced = yield from needs_pacing(self._run, self._description, keys[0], self._max_steps)

    @override
    def on_sim_ready(self, description: Description) -> None:
        require_same_simulator(self._description, description, self._run.allowed)
        self._advice.on_sim_ready(description)

    @override
    def request(self, key: EpisodeKey) -> ResetRequest:
        return self._trials.request or ResetRequest(key, max_steps=self._max_steps, paced=self._is_paced)

    @override
    def on_episode(self, episode: Episode) -> None:
        assert self._folder is not None and self._bar is not None
        if self._trials.request:
            self._trials.on_episode(episode)
            return
        self._advice.add(episode)
        if episode.outcome is Outcome.REDO:
            self._schedule.put_back(episode.key)
        elif episode.outcome in (Outcome.ERROR, Outcome.FATAL, Outcome.ABORTED):
            retry(self._schedule, episode)
        elif self._is_kept(episode, self._folder):
            self._schedule.finish(episode.key)
            self._targets.on_kept(episode.key)
            self._bar.update()
            say(f"Saved {episode.key}: {episode.steps} frames, {'success' if episode.success else 'no success'}")
            for caveat in episode.caveats:
                say_once(f"note: {caveat}")
        else:
            self._folder.skip(episode.key)
            self._schedule.finish(episode.key)
            self._schedule.add(self._targets.replacement(episode.key))

    def _is_kept(self, episode: Episode, folder: DatasetFolder) -> bool:
        from ..storage.datasets.rows import fingerprint

        is_new = fingerprint(episode.actions, episode.rewards, episode.digests) not in folder.keyless
        return (
            episode.outcome.is_complete and is_new and (episode.success or not self._run.outputs.dataset.only_successes)
        )

    @override
    def finish(self) -> None:
        assert self._folder is not None and self._bar is not None
        self._bar.close()
        say(f"Merging the episodes. If this is interrupted, {NOTICE} says how to finish the merge.")
        print(f"Recorded {self._folder.finish()} episodes: {self._folder.root}", flush=True)
        self._advice.give()

    @override
    def abandon(self) -> str:
        if self._folder is None or self._bar is None:
            return ""
        self._bar.close()
        command = self._run.outputs.recording.command
        return f"{self._folder.count()} saved episodes are kept. To finish the dataset:\n  {command}"


def _used_starts(index: Index, adapter: Adapter, allowed: Collection[str]) -> Callable[[EpisodeKey], bool]:
    """Return a function that says whether the recording has already used an episode's start state.

    Comparing episode keys is not enough. A different `--seed`, latency or condition gives new episode keys, which may
    still lead to a start state that the dataset has.
    """
    entries = [*index.episodes, *index.removed]
    keys = {*(entry.key for entry in entries), *index.skipped}
    recorded_by = {name: adapter_for(index.description(name).simulator.sim) for name in index.descriptions}
    starts = {recorded_by[entry.description].start_of(entry.key) for entry in entries}
    starts |= {adapter.start_of(key) for key in index.skipped}
    may_wrap_from = adapter.stored_starts if adapter.stored_starts and "repeated_starts" in allowed else math.inf
    return lambda key: key in keys or (key.episode_index < may_wrap_from and adapter.start_of(key) in starts)
