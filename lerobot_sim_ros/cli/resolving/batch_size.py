"""From `--eval.batch_size` to the batch size of a run."""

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

USUAL = 16  # the default on a GPU


def with_batch_size(run: RunSpec, agents: Sequence[AgentKind], asked: int) -> RunSpec:
    """`asked` is 0 for the default. A size that we chose may still be lowered to what the machine holds."""
    is_recording, first = bool(run.outputs.dataset.repo_id), agents[0]
    episodes = run.outputs.recording.total if is_recording else run.episodes.n_episodes
    run = replace(run, agents=tuple(agents), resources=replace(run.resources, asked_batch_size=asked))
    header = None if is_recording else resumed_header(run)
    stored = _of_recording(first, run) if is_recording else header and header.first_agent.get("batch_size", 0)
    if reason := _reason_for_one(first, run) or ("The run that is resumed had no batches." if stored == 0 else ""):
        if asked > 1:
            say(f"note: --eval.batch_size has no effect here. {reason}")
        return run
    if stored and asked in (0, header and header.provenance.asked_batch_size):
        size, may_shrink = stored, False
        if size < min(asked, episodes):
            say(f"note: Using {size} of --eval.batch_size={asked}: the run began with so few episodes.")
    else:
        size = min(asked or _default(first, run), episodes)
        may_shrink = not asked and run.episodes.shard == (0, 1)  # shards must agree
        if stored and stored != size and not is_recording:
            raise UsageError(
                f"{run.outputs.output_dir} was started at batch size {stored}, and cannot go on at {size}. "
                "Leave --eval.batch_size out."
            )
        if size < asked:
            say(f"note: Using {size} of --eval.batch_size={asked}: there are no more episodes.")
    batched = tuple(agent.with_batch(size, may_shrink) for agent in agents)
    speed_advice = batched[0].speed_advice(min(USUAL, episodes)) if episodes > 1 else ""
    return replace(run, agents=batched, outputs=replace(run.outputs, speed_advice=speed_advice))


def _default(agent: AgentKind, run: RunSpec) -> int:
    """On a GPU, low enough that each shard surely gets a batch."""
    if not agent.footprint.on_gpu:
        return 1
    tasks, shards = adapter_for(run.benchmark.simulator.sim).most_tasks() or 1, run.episodes.shard[1]
    lines = tasks * len(run.agents)
    return next((size for size in range(USUAL, 1, -1) if lines * run.batches_of_a_task(size) >= shards), 1)


def _reason_for_one(agent: AgentKind, run: RunSpec) -> str:
    simulator = run.benchmark.simulator
    if agent.origin is not Origin.CHECKPOINT:
        return "Only a checkpoint runs in batches." + (
            "" if agent.is_single else " --workers=N runs episodes side by side."
        )
    if any(each.footprint.compiles for each in run.agents):
        return "A compiled policy cannot draw each episode's noise from a generator of its own."
    if RTC in run.conditions.inferences:
        return "lerobot's real-time chunking takes one episode at a time."
    if run.benchmark.realtime:
        return "In real time, an episode cannot wait for the others."
    if simulator.server is not None:
        return "A served simulator runs one episode in a session."
    if not adapter_for(simulator.sim).keyed(served=False):
        return f"As set up here, {simulator.type} must run its episodes one after the other."
    return ""


def resumed_header(run: RunSpec) -> Header | None:
    """Of the evaluation that this one goes on with, if that has episodes."""
    folder = Path(run.outputs.output_dir)
    return read_header(folder / JOURNAL) if run.outputs.resume and results_folder.has_episodes(folder) else None


def _of_recording(agent: AgentKind, run: RunSpec) -> int | None:
    """None unless this checkpoint recorded the dataset's latest episodes."""
    description = layout.latest_description(run.outputs.dataset.folder) if agent.origin is Origin.CHECKPOINT else None
    if description is None:
        return None
    earlier = description.agents.get("")  # format 1 does not say
    checkpoint = agent.provenance()["checkpoint"]
    if earlier and earlier.get("sha256") not in (checkpoint["sha256"], checkpoint.get("top_folder_sha256", "")):
        return None
    return int((earlier or {}).get("batch_size", 1))
