"""Chooses the batch size of a run, from `--eval.batch_size`, the agent and any run that is being resumed."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...agents.agent_kind import AgentKind
from ...core.errors import UsageError
from ...core.inference import RTC
from ...core.run.agent_spec import Origin
from ...core.run.header import Header
from ...core.run.spec import RunSpec
from ...core.system.console import say
from ...core.system.files import JOURNAL
from ...sim.benchmarks import adapter_for
from ...storage import results_folder
from ...storage.datasets import layout
from ...storage.journal import read_header
from ..flags.shared import TO_WORKERS

GPU_DEFAULT = 16


def with_batch_size(run: RunSpec, agents: Sequence[AgentKind], asked: int) -> RunSpec:
    """Return the run with its agents set to the batch size that they will use.

    `asked` is `--eval.batch_size`, where 0 means the default. A default size may be lowered later to fit the machine.
    """
    is_recording, first = bool(run.outputs.dataset.repo_id), agents[0]
    episodes = run.outputs.recording.total if is_recording else run.episodes.n_episodes
    run = replace(run, agents=tuple(agents), resources=replace(run.resources, asked_batch_size=asked))
    header = None if is_recording else resumed_header(run)
    stored = _recorded_batch_size(first, run) if is_recording else header and header.first_agent.get("batch_size", 0)
    if reason := _why_no_batches(first, run) or ("The resumed run did not use batches." if stored == 0 else ""):
        if asked > 1:
            say(f"note: --eval.batch_size has no effect here. {reason}")
        return run
    if stored and asked in (0, header and header.provenance.asked_batch_size):
        size, may_shrink = stored, False
        if size < min(asked, episodes):
            say(f"note: Using {size} of --eval.batch_size={asked}: the run began with only {size} episodes.")
    else:
        size = min(asked or _default_batch_size(first, run), episodes)
        may_shrink = not asked and run.episodes.shard == (0, 1)  # All shards must use the same size.
        if stored and stored != size and not is_recording:
            raise UsageError(
                f"{run.outputs.output_dir} was started at batch size {stored}, and cannot continue at {size}. "
                "Leave out --eval.batch_size."
            )
        if size < asked:
            say(f"note: Using {size} of --eval.batch_size={asked}: a batch cannot exceed the number of episodes.")
    batched = tuple(agent.with_batch(size, may_shrink) for agent in agents)
    speed_advice = batched[0].speed_advice(min(GPU_DEFAULT, episodes)) if episodes > 1 else ""
    return replace(run, agents=batched, outputs=replace(run.outputs, speed_advice=speed_advice))


def _default_batch_size(agent: AgentKind, run: RunSpec) -> int:
    """Return the batch size to use if the user gave none: 1 on a CPU, and up to 16 on a GPU.

    If `--shard` splits the run into parts, the size is kept small enough that every part gets at least one batch.
    """
    if not agent.footprint.on_gpu:
        return 1
    tasks, shards = adapter_for(run.benchmark.simulator.sim).most_tasks() or 1, run.episodes.shard[1]
    pairs = tasks * len(run.agents)
    return next((size for size in range(GPU_DEFAULT, 1, -1) if pairs * run.batches_of_a_task(size) >= shards), 1)


def _why_no_batches(agent: AgentKind, run: RunSpec) -> str:
    """Return a sentence that says why this run cannot use batches, or an empty string if it can."""
    simulator = run.benchmark.simulator
    if agent.origin is not Origin.CHECKPOINT:
        return "Only a checkpoint runs in batches." + ("" if agent.is_single else f" {TO_WORKERS}")
    if any(each.footprint.compiles for each in run.agents):
        return "A compiled policy cannot sample each episode's noise from a separate random generator."
    if RTC in run.conditions.inferences:
        return "lerobot's real-time chunking handles only one episode at a time."
    if run.benchmark.realtime:
        return "In real time, an episode cannot wait for the other episodes of a batch."
    if simulator.server is not None:
        return "A simulator on an env server runs one episode at a time in each session."
    if not adapter_for(simulator.sim).keyed(served=False):
        return f"As set up here, {simulator.type} must run its episodes one after the other."
    return ""


def resumed_header(run: RunSpec) -> Header | None:
    """Return the stored settings of the evaluation that is being resumed, or None if it has no finished episodes."""
    folder = Path(run.outputs.output_dir)
    return read_header(folder / JOURNAL) if run.outputs.resume and results_folder.has_episodes(folder) else None


def _recorded_batch_size(agent: AgentKind, run: RunSpec) -> int | None:
    """Return the batch size with which the dataset's latest episodes were recorded.

    Return None if there are no episodes, if `agent` is not a checkpoint, or if a different checkpoint recorded them.
    """
    description = layout.latest_description(run.outputs.dataset.folder) if agent.origin is Origin.CHECKPOINT else None
    if description is None:
        return None
    earlier = description.agents.get("")  # Datasets in the oldest file format do not store the agent.
    checkpoint = agent.provenance()["checkpoint"]
    if earlier and earlier.get("sha256") not in (checkpoint["sha256"], checkpoint.get("top_folder_sha256", "")):
        return None
    return int((earlier or {}).get("batch_size", 1))
