"""Measures the agent's inference time for `--sim.latency_ms=measured`, in a few episodes that are not scored."""

import math
import statistics
from dataclasses import replace
from pathlib import Path
from typing import override

from ...core.episode.description import Description
from ...core.episode.records import Episode, EpisodeKey, Outcome, ResetRequest
from ...core.errors import RunError
from ...core.inference import canonical_inference
from ...core.run.spec import RunSpec
from ...core.system.files import write_json
from ..dispatch.loop import Job, retry
from ..dispatch.schedule import Schedule

SAMPLES = 11
MAX_EPISODES = 30


class TimingJob(Job):
    """Runs a few short episodes, and writes the agent's median latency in milliseconds to the run's `timing_file`."""

    def __init__(self, run: RunSpec) -> None:
        self._run = run
        self._samples: list[float] = []
        self._max_steps = SAMPLES + 1

    @override
    def begin(self, description: Description) -> Schedule:
        (inference,) = map(canonical_inference, self._run.conditions.inferences)
        self._schedule = Schedule([EpisodeKey(*description.tasks[0], 0, self._run.episodes.seed, inference=inference)])
        return self._schedule

    @override
    def request(self, key: EpisodeKey) -> ResetRequest:
        return ResetRequest(key, max_steps=self._max_steps)

    @override
    def on_episode(self, episode: Episode) -> None:
        key, times = episode.key, episode.inference_ms.tolist()
        if not episode.outcome.is_complete:
            retry(self._schedule, episode)
            return
        self._schedule.finish(key)
        # An episode's first inference is a warm-up, and has no earlier chunk to continue. It counts only if the episode
        # ran to its natural end without a second inference.
        self._samples += times[1:] if len(times) > 1 or episode.outcome is Outcome.CAPPED else times
        missing = SAMPLES - len(self._samples)
        if missing > 0 and key.episode_index + 1 < MAX_EPISODES:
            self._max_steps = math.ceil((missing + 1) * episode.steps / max(1, len(times)))
            self._schedule.add(replace(key, episode_index=key.episode_index + 1, seed=key.seed + 1))

    @override
    def finish(self) -> None:
        if not self._samples:
            raise RunError("Cannot measure the latency: the agent marked none of its actions as a new inference.")
        write_json(Path(self._run.outputs.timing_file), round(statistics.median(self._samples), 1))

    @override
    def abandon(self) -> str:
        return ""
