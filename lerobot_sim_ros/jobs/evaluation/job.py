"""Runs `eval`: saves each finished episode to a log (the journal) and to the bag, and then writes the results."""

import os
import shlex
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import override

from tqdm import tqdm

from ...agents.kinds import kind_named
from ...core.conditions import NOMINAL
from ...core.differences import differences
from ...core.episode.caveats import PACED
from ...core.episode.description import Description
from ...core.episode.records import Episode, EpisodeKey, Outcome, Rerun, ResetRequest, no_floats
from ...core.errors import RunError, UsageError
from ...core.run.agent_spec import Inputs, Origin
from ...core.run.growth import RESUME_SIDES
from ...core.run.header import Header
from ...core.run.identity import require_same_simulator
from ...core.run.provenance import Provenance
from ...core.run.spec import RunSpec
from ...core.settings import Json
from ...core.system.console import progress_bar, say
from ...core.system.files import JOURNAL, RERUNS, lock_folder
from ...core.system.privacy import without_paths
from ...results.statistics.stopping import EarlyStopping
from ...storage.bags.codec import typestore
from ...storage.bags.writer import McapFile, own_files, remove_own_files, seal
from ...storage.journal import Journal
from ...storage.reruns import add_reruns
from ...storage.results_folder import has_episodes, refuse_overwriting
from ..dispatch.advice import SpeedAdvice
from ..dispatch.loop import Job, reason_for_retry, retry
from ..dispatch.schedule import RETRIES, Schedule
from ..dispatch.trials import Script, Trials, needs_pacing
from .conclude import bag_message, conclude, start_episode_bag, write_results
from .film import film
from .last_frames import FrameQuota
from .timing import TimingJob
from .verification import Verification

SCORED = (Outcome.TERMINATED, Outcome.TRUNCATED, Outcome.CAPPED, Outcome.UNSTABLE)


def evaluator_job(run: RunSpec, agent_settings: Json, provenance: Provenance) -> Job:
    """Return the job for the evaluator node: an evaluation, or only a latency measurement if the run asks for that."""
    return TimingJob(run) if run.outputs.timing_file else EvaluationJob(run, agent_settings, provenance)


class EvaluationJob(Job):
    """Schedules the episodes of an evaluation and saves their results. It locks `--output_dir` while it runs."""

    def __init__(self, run: RunSpec, agent_settings: Json, provenance: Provenance) -> None:
        """Prepare an evaluation. `agent_settings` comes from `RunSpec.agent_settings()`, and identifies the agents."""
        self._run, self._agent_settings, self._provenance = run, agent_settings, provenance
        self._agent, self._folder = kind_named(agent_settings["agent"]["kind"]), Path(run.outputs.output_dir)
        self._lock: int | None = None
        self._journal: Journal | None = None  # None until the outputs are open and a resumed run has been verified.
        self._bag: McapFile | None = None
        self._bar: tqdm | None = None
        self._new_renderers: list[str] = []
        self._timed_until: float | None = None  # The journal's episodes account for the wall time up to this moment.
        self._awaits_node, self._is_paced = self._agent.origin is Origin.USER_NODE, False
        self._advice = SpeedAdvice(run.outputs.speed_advice)
        typestore()  # This is slow to build, so build it while the sims are still starting.

    @override
    def begin(self, description: Description) -> Schedule:
        header = Header.of(self._run, description, self._agent_settings, self._provenance)
        index, count = header.shard
        self._description = description
        self._batch_size = size = header.batch_size
        if count > (total := len(header.batches())):
            parts = "episodes" if size == 1 else f"batch(es) of up to {size} (--eval.batch_size)"
            raise UsageError(f"--shard={index}/{count} asks for more shards than the run's {total} {parts}. Use fewer.")
        self._folder.mkdir(parents=True, exist_ok=True)
        self._lock = lock_folder(self._folder)
        # In some tasks, an episode's first frame depends on the previous episode. An agent that uses images must
        # see the same frame as in lerobot-eval, so these episodes run in order. A shard that starts in the middle of
        # such a task must also run the earlier episodes.
        uses_images = self._agent.inputs is Inputs.IMAGES and description.mode == "lockstep"
        self._chained = {task for task in description.tasks if uses_images and description.is_chained(task)}
        self._schedule = Schedule((), size, RETRIES if description.keyed else 0, self._chained)
        self._verification = Verification(self._run, description, self._agent.is_opaque, self._needs_previous)
        self._trials = Trials(self._schedule, self._prepare(header))
        return self._schedule

    def _prepare(self, header: Header) -> Script[None]:
        """Open the output files and schedule the episodes, after running any test episodes that must come first.

        A resumed run first checks that the agent and the benchmark are unchanged. Only then does it modify its log of
        finished episodes.
        """
        refuse_overwriting(self._folder, self._run.outputs.resume)
        own_files(self._folder / "bag")  # This refuses another program's bag before anything is changed.
        stored = Journal(self._folder / JOURNAL) if has_episodes(self._folder) else None
        journal = self._new_journal(header) if stored is None else stored
        if self._run.outputs.full_bag:  # With --bag=full, a separate node writes the bag.
            seal(self._folder / "bag")
        if stored is not None:
            resumed, names = stored.resumed_header(header)
            yield from self._verification.resume(stored, names)
            journal = stored.rewritten(resumed, names)
        if not self._run.outputs.full_bag:
            self._bag = start_episode_bag(journal)
        self._journal, self._successes = journal, sum(journal.successes.values())
        self._stopping, self._frames = EarlyStopping(journal.header), FrameQuota(journal.header)
        for episode in journal.episodes():
            self._frames.add(episode)
            self._is_paced |= PACED in episode.caveats
        keys, max_steps = self._next_round(journal), self._run.benchmark.max_episode_steps or 0
        if keys and not self._is_paced:
            self._is_paced = yield from needs_pacing(self._run, self._description, keys[0], max_steps)
        lacks_digest = header.shard != (0, 1) and not journal.header.provenance.start_sha256
        if keys and lacks_digest and self._verification.can_verify_agent:
            digest = yield from self._verification.start_digest(header.grid.seed)
            self._journal = journal = journal.with_provenance(replace(journal.header.provenance, start_sha256=digest))
        to_run = len(self._with_predecessors(journal, journal.missing())) if keys else 0
        self._bar = progress_bar(len(journal) + to_run, len(journal))
        for key in keys:
            self._schedule.add(key)

    def _store_provenance(self, provenance: Provenance) -> None:
        assert self._journal is not None
        self._journal = self._journal.with_provenance(provenance)

    @override
    def on_sim_ready(self, description: Description) -> None:
        require_same_simulator(self._description, description, self._run.allowed)
        self._advice.on_sim_ready(description)
        self._new_renderers += filter(None, [description.renderer.name])

    @override
    def request(self, key: EpisodeKey) -> ResetRequest:
        if self._trials.request:
            return self._trials.request
        assert self._journal is not None
        if self._new_renderers:
            provenance = self._journal.header.provenance
            renderers = tuple(dict.fromkeys([*provenance.renderers, *self._new_renderers]))
            self._store_provenance(replace(provenance, renderers=renderers))
            self._new_renderers = []
        self._timed_until = self._timed_until or time.monotonic()
        previous = key.previous(self._batch_size)
        return ResetRequest(
            key,
            max_steps=self._run.benchmark.max_episode_steps or 0,
            previous_actions=self._journal.episode(previous).actions if self._needs_previous(key) else no_floats(),
            last_frame=self._frames.wants(key),
            paced=self._is_paced,
        )

    @override
    def on_episode(self, episode: Episode) -> None:
        if self._trials.request:
            self._trials.on_episode(episode)
            return
        assert self._journal is not None
        if episode.outcome in SCORED:
            self._keep(self._journal, episode)
        else:
            add_reruns(self._folder, [Rerun(episode.key, reason_for_retry(episode))])
            self._retry_or_give_up(self._journal, episode)
        if self._schedule.done and self._journal.header.grid.stop_early:
            for key in self._next_round(self._journal):
                self._schedule.add(key)
        if self._schedule.done and self._verification.can_verify_agent and len(self._journal) > 1:
            script = self._verification.end(self._journal, self._trials.played, self._store_provenance)
            self._trials = Trials(self._schedule, script)

    def _keep(self, journal: Journal, episode: Episode) -> None:
        assert self._timed_until is not None and self._bar is not None
        now = time.monotonic()
        self._advice.add(episode)
        if self._awaits_node:  # The first reset includes the start-up of the user's node, which is not counted.
            first_action_at = now - episode.stats.wall_s + episode.stats.reset_s
            self._timed_until, self._awaits_node = max(self._timed_until, first_action_at), False
        if journal.add(episode, now - self._timed_until):
            self._timed_until = now
            if self._bag:
                self._bag.write(bag_message(episode))
                self._bag.sync()
            self._successes += episode.success
            self._frames.add(episode)
            self._bar.set_postfix_str(self._progress_text(journal, episode.key), refresh=False)
            self._bar.update()
        self._schedule.finish(episode.key)

    def _retry_or_give_up(self, journal: Journal, episode: Episode) -> None:
        """Retry an episode after an error. If it cannot be retried, give up on its agent and score the other agents.

        If no other agent is left, raise the error, which stops the run.
        """
        agent, header = episode.key.agent, journal.header
        if agent in header.provenance.unscored:
            self._schedule.finish(episode.key)
            return
        try:
            retry(self._schedule, episode)
        except RunError as error:
            if len(header.scored().grid.agent_names) == 1:
                raise
            say(f"Giving up on {agent}. {error}")
            reason = without_paths(reason_for_retry(episode))
            if solved := [success for key, success in journal.successes.items() if key.agent == agent]:
                reason = reason.removesuffix(".")
                reason += f". Until then it had solved {sum(solved)} of {len(solved)} episodes."
            unscored = header.provenance.unscored | {agent: reason}
            self._journal = journal.with_provenance(replace(header.provenance, unscored=unscored))
            self._stopping = EarlyStopping(self._journal.header.scored())
            self._schedule.remove_agent(agent)

    @override
    def finish(self) -> None:
        assert self._journal is not None and self._bar is not None
        self._bar.close()
        self._close_bag()
        outputs, videos = self._run.outputs, {}
        if outputs.videos:
            write_results(self._journal, {})  # Save the scores first, because making videos is slow.
            say(f"The scores are in {self._folder}. Making the videos.")
            videos = film(self._journal, outputs.videos, self._run.benchmark.simulator.server)
        conclude(self._journal, videos, with_bag=not outputs.full_bag, fail_below=outputs.fail_below)
        self._advice.give()

    @override
    def abandon(self) -> str:
        if self._bar is not None:
            self._bar.close()
        with suppress(OSError):  # On a full disk the bag stays unfinished, as after a kill. A resume repairs it.
            self._close_bag()
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None
        if self._journal is None or not len(self._journal) or self._journal.header.provenance.agent_changed:
            return ""
        kept = f"{len(self._journal)} finished episodes are kept"
        if not (self._journal.header.description.keyed and self._agent.origin is not Origin.CALLER):
            return f"{kept} in {self._journal.path}."
        return f"{kept}. To resume, repeat the command with --resume=true --output_dir={shlex.quote(str(self._folder))}"

    def _progress_text(self, journal: Journal, key: EpisodeKey) -> str:
        """Return the text to show beside the progress bar, which is normally the success rate so far.

        One rate over several agents, conditions or inference types would be meaningless. Such a run shows the latest
        episode's agent, condition and inference type instead.
        """
        if not journal.header.grid.varies_only_latency:
            return f"{key.agent} {key.condition or NOMINAL} {key.inference}".strip()
        return f"success {self._successes / len(journal):.1%}"

    def _new_journal(self, header: Header) -> Journal:
        path = self._folder / JOURNAL
        # Any earlier run in this folder finished no episode. Keep its log of retries only if it had the same settings.
        if not path.exists() or differences(Journal(path).header.identity(), header.identity(), RESUME_SIDES):
            (self._folder / RERUNS).unlink(missing_ok=True)
        remove_own_files(self._folder / "bag")
        return Journal.create(path, header)

    def _needs_previous(self, key: EpisodeKey) -> bool:
        return key.task in self._chained and key.episode_index >= self._batch_size

    def _next_round(self, journal: Journal) -> list[EpisodeKey]:
        """Return the episodes to run next, which are normally all unfinished episodes.

        `--eval.stop_early` compares the agents at intervals and drops those that are worse. With that flag, return only
        the episodes that the next comparison needs.
        """
        reported = len(self._stopping.drops)
        wanted = self._stopping.advance(journal.successes)
        for drop in self._stopping.drops[reported:]:
            say(f"Dropping {drop.agent} after {drop.after} episode(s) per task: it is worse than {drop.worse_than}.")
        missing = [key for key in journal.missing() if key.episode_index < wanted.get(key.agent, 0)]
        return self._with_predecessors(journal, missing)

    def _with_predecessors(self, journal: Journal, missing: list[EpisodeKey]) -> list[EpisodeKey]:
        """Return the `missing` episodes, and insert before each one any unfinished episodes that must run first.

        In some tasks, an episode's first camera frame depends on the episode that ran before it.
        """
        keys: dict[EpisodeKey, None] = {}
        for key in missing:
            chain = [key]
            while self._needs_previous(chain[-1]):
                previous = chain[-1].previous(self._batch_size)
                if previous in journal or previous in keys:
                    break
                chain.append(previous)
            keys |= dict.fromkeys(reversed(chain))
        return list(keys)

    def _close_bag(self) -> None:
        bag, self._bag = self._bag, None
        if bag:
            bag.close()
            seal(self._folder / "bag")
