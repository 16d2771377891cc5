"""Turns parsed flags into a complete `RunSpec`, and refuses combinations of flags that cannot work.

Checks that need no slow import run first. Only then is lerobot asked about the env and the agent.
"""

import json
import re
import uuid
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from ...agents.agent_kind import AgentKind
from ...agents.kinds import chosen_kind
from ...core.errors import UsageError
from ...core.inference import MEASURED
from ...core.run.agent_spec import Origin
from ...core.run.allowances import refuse_unless_allowed
from ...core.run.spec import DatasetSpec, RunSpec
from ...core.system.console import announce_import, say
from ...sim.benchmarks import adapter_for, recording_defaults
from ...storage import results_folder
from ...storage.bags.writer import own_files
from ...storage.datasets import layout
from ..flags.parsing import CommandLine, with_field
from ..flags.requests import RunRequest
from .batch_size import with_batch_size
from .benchmark import resolve_env
from .earlier_runs import scored_steps, with_stored_settings
from .timing import check_measuring, check_time, with_inference_for

NO_LIMIT_S = 1e9
NOT_STORED = ("agent_command", "policy_server.endpoint")  # The stored resume command omits these secrets.


def resolve_eval(line: CommandLine[RunRequest], agent: AgentKind | None = None) -> RunSpec:
    """Check the flags of `eval`, and return the complete settings of the evaluation.

    `agent` is an agent that was passed to the Python API. If it is None, the flags choose the agent.
    """
    request, run = line.request, line.request.run
    kind = type(agent) if agent else _chosen_kind(request, person_allowed=False)
    check_time(run)
    _check_agent(run, kind)
    _check_eval_outputs(run, kind)
    run = with_inference_for(kind, run)
    run = with_stored_settings(_with_env(run, _with_agent_defaults(kind, request, run.benchmark.env_flags), "env"))
    repeats = adapter_for(run.benchmark.simulator.sim).repeated_starts(run.episodes.n_episodes)
    refuse_unless_allowed("repeated_starts", run.allowed, repeats)
    flags = replace(request.agent, scored_steps=scored_steps(run))
    run = _with_agents(run, line, [agent] if agent else kind.all_from_flags(flags, run))
    if run.episodes.stop_early and len(run.agents) < 2:
        raise UsageError("--eval.stop_early compares agents, so it needs several: --policy.path='[A,B]'.")
    _check_episode_order(run)
    return with_field(run, "outputs.output_dir", run.outputs.output_dir or _new_folder(run, request.job_name))


def resolve_record(line: CommandLine[RunRequest], agent: AgentKind | None = None) -> RunSpec:
    """Check the flags of `record`, and return the complete settings of the recording.

    `agent` is an agent that was passed to the Python API. If it is None, the flags choose the agent, except that a run
    with `--attach` has none.
    """
    request, run = line.request, line.request.run
    if run.resources.attach:
        _check_attach(line, agent)
        return _with_checked_dataset(line, None)
    kind = type(agent) if agent else _chosen_kind(request, person_allowed=True)
    check_time(run)
    _check_agent(run, kind)
    run = with_inference_for(kind, _with_checked_dataset(line, agent))
    run = with_stored_settings(
        _with_env(run, _with_agent_defaults(kind, request, _recording_env_flags(run)), "robot.env")
    )
    if run.outputs.recording.fps is None and "fps" in run.benchmark.env_flags:
        run = with_field(run, "outputs.recording.fps", float(run.benchmark.env_flags["fps"]))
    agents = [agent] if agent else kind.all_from_flags(request.agent, run)
    if len(agents) > 1:
        names = ", ".join(each.name for each in agents)
        raise UsageError(f"A recording has one agent, but --policy.path names {len(agents)}: {names}. Choose one.")
    run = _with_agents(run, line, agents)
    _check_episode_order(run)
    return run


def resolve_sim(line: CommandLine[RunRequest]) -> RunSpec:
    """Check the flags of `sim`, and return the settings of a standalone sim, which has no agent."""
    run = line.request.run
    check_time(run)
    return _with_env(run, run.benchmark.env_flags, "env")


def check_dataset(dataset: DatasetSpec, resume: bool) -> None:
    """Refuse a dataset name, folder or video encoder with which the dataset could not be written."""
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", dataset.repo_id):
        raise UsageError(f"--dataset.repo_id is required, as user/name. Got {dataset.repo_id!r}.")
    layout.refuse_overwriting(dataset.folder, resume)
    announce_import("for the dataset")
    layout.video_encoder(dataset)


def _chosen_kind(request: RunRequest, person_allowed: bool) -> type[AgentKind]:
    return chosen_kind(replace(request.agent, has_command=bool(request.run.robot.agent_command)), person_allowed)


def _with_agent_defaults(kind: type[AgentKind], request: RunRequest, env_flags: dict[str, str]) -> dict[str, str]:
    return kind.env_defaults(request.agent, env_flags) | env_flags


def _with_env(run: RunSpec, flags: dict[str, str], prefix: str) -> RunSpec:
    env = resolve_env(flags, prefix)
    simulator = replace(env.benchmark, look=run.benchmark.simulator.look)
    benchmark = replace(run.benchmark, simulator=simulator, env_flags=flags, expert=env.expert)
    return replace(run, benchmark=benchmark, outputs=replace(run.outputs, smoke=run.outputs.smoke or env.shortened))


def _with_agents(run: RunSpec, line: CommandLine[RunRequest], agents: Sequence[AgentKind]) -> RunSpec:
    if agents[0].origin is Origin.CALLER and "timeout_s" not in line.given:
        run = with_field(run, "resources.timeout_s", NO_LIMIT_S)
    run = with_batch_size(run, agents, line.request.agent.batch_size)
    check_measuring(run, line.request.print_plan)
    return run


def _check_agent(run: RunSpec, kind: type[AgentKind]) -> None:
    workers = run.resources.workers or 1
    _check_robot(run, kind)
    if kind.is_single and workers > 1:
        advice = "" if kind.origin is not Origin.USER_NODE else " Use --agent_command to start one per sim."
        raise UsageError(
            f"--workers={workers} needs an agent for each sim, but there is only one {kind.kind} agent.{advice}"
        )
    if (kind.is_single or kind.origin is Origin.USER_NODE) and run.resources.ray_address:
        raise UsageError(f"The {kind.kind} agent cannot be used with --ray.address: it runs on this machine only.")


def _check_robot(run: RunSpec, kind: type[AgentKind]) -> None:
    robot = run.robot
    given = {"robot_profile": robot.profile, "sim.command_hz": robot.command_hz, "ros_domain_id": robot.domain_id}
    names = ["agent_command"] if robot.agent_command else [name for name, value in given.items() if value is not None]
    if kind.origin is not Origin.USER_NODE and names:
        raise UsageError(
            f"--{names[0]} is for your own node (--agent_command or --agent=external), not the {kind.kind} agent."
        )
    if robot.agent_restart and not robot.agent_command:
        raise UsageError("--agent_restart needs --agent_command.")
    if robot.domain_id is not None and (run.resources.workers or 1) > 1:
        raise UsageError("--ros_domain_id names one domain, but each worker needs its own. Remove it or --workers.")
    if robot.agent_command and robot.agent_restart is None and not (robot.profile or {}).get("reset_service"):
        say(
            "note: Unless your node subscribes to episode_start, it is restarted for each episode. If it keeps no "
            "state between episodes, --agent_restart=false is faster."
        )


def _check_eval_outputs(run: RunSpec, kind: type[AgentKind]) -> None:
    outputs, runs_in_parts = run.outputs, run.outputs.resume or run.episodes.shard != (0, 1)
    if run.episodes.stop_early and run.episodes.shard != (0, 1):
        raise UsageError("--eval.stop_early cannot be used with --shard, because it needs all episodes in one run.")
    if runs_in_parts and kind.origin is Origin.CALLER:
        raise UsageError(
            "--resume and --shard cannot be used with an agent in memory, because a later run cannot check that it has "
            "the same agent. Save the agent as a checkpoint, and pass policy.path."
        )
    if outputs.output_dir:
        if kind.origin is Origin.CALLER and results_folder.has_episodes(Path(outputs.output_dir)):
            raise UsageError(f"{outputs.output_dir} already holds results. Choose a different --output_dir.")
        results_folder.refuse_overwriting(Path(outputs.output_dir), outputs.resume)
        own_files(Path(outputs.output_dir, "bag"))
    elif runs_in_parts:
        raise UsageError("--resume and --shard need --output_dir.")
    if run.resources.ray_address and (outputs.full_bag or run.resources.namespace):
        name = "--bag=full" if outputs.full_bag else "--namespace"
        raise UsageError(f"{name} cannot be used with --ray.address: a worker's topics stay on its own machine.")


def _check_episode_order(run: RunSpec) -> None:
    """Refuse flags that would reorder or repeat episodes, if the simulator cannot support that.

    In some simulators, an episode's start state depends on the episodes that ran before it.
    """
    simulator = run.benchmark.simulator
    if adapter_for(simulator.sim).keyed(served=simulator.server is not None):
        return
    conflicts = {
        "--resume": run.outputs.resume,
        "--workers": (run.resources.workers or 1) > 1,
        "a list in --sim.latency_ms": len(run.conditions.latencies_ms) > 1,
        "--sim.latency_ms=measured": MEASURED in run.conditions.latencies_ms,
        "a list in --inference.type": len(run.conditions.inferences) > 1,
        "a list in --sim.conditions": run.conditions.count != 1,
        "more than one checkpoint": len(run.agents) > 1,
        "--shard": run.episodes.shard != (0, 1),
        "--ray.address": run.resources.ray_address,
        "--videos": run.outputs.videos,
    }
    if asked := [name for name, value in conflicts.items() if value]:
        raise UsageError(
            f"{asked[0]} would give wrong results: as set up here, {simulator.type} must run its episodes once and "
            "in order, because an episode's start state may depend on the earlier resets."
        )


def _check_attach(line: CommandLine[RunRequest], agent: AgentKind | None) -> None:
    controlling = ("dataset.max_failures", "dataset.episode_time_s", "dataset.fps")
    accepted = ("dataset.", "attach", "resume", "network", "print_plan", "sim_timeout_s")
    wrong = [f"--{name}" for name in line.given if name in controlling or not name.startswith(accepted)]
    if wrong or agent:
        raise UsageError(
            f"{wrong[0] if wrong else 'An agent'} cannot be used with --attach, which only records a running sim."
        )


def _new_folder(run: RunSpec, job_name: str) -> str:
    name = re.sub(r"[^\w.-]", "_", job_name or f"{run.benchmark.simulator.type}_{run.agent.kind}")
    return str(Path("outputs/eval", f"{datetime.now():%Y-%m-%d/%H-%M-%S}_{name}_{uuid.uuid4().hex[:4]}").absolute())


def _with_checked_dataset(line: CommandLine[RunRequest], agent: AgentKind | None) -> RunSpec:
    run = line.request.run
    dataset = run.outputs.dataset
    check_dataset(dataset, run.outputs.resume)
    if run.outputs.full_bag:
        if dataset.bag_folder.exists() and not run.outputs.resume:
            raise UsageError(
                f"{dataset.bag_folder} already exists. Add --resume=true, or choose a different --dataset.root."
            )
        own_files(dataset.bag_folder)
    changes = {"dataset.root": str(dataset.folder), "resume": "true"}
    command = f"lerobot_sim_ros.record({line.given | changes}, agent=…)" if agent else line.repeated(changes)
    stored = "" if agent else line.repeated(changes, NOT_STORED)
    return with_field(run, "outputs.recording", replace(run.outputs.recording, command=command, stored_command=stored))


def _recording_env_flags(run: RunSpec) -> dict[str, str]:
    """Return the `--env.*` flags, and add the values that this benchmark uses by default when recording a dataset.

    A resumed recording instead takes those values from the dataset's latest episodes.
    """
    given = run.benchmark.env_flags
    defaults = recording_defaults(given.get("type", ""))
    if defaults and (earlier := layout.latest_description(run.outputs.dataset.folder)):
        options = earlier.simulator.sim.get("kwargs") or {}
        defaults = {name: options.get(name, value) for name, value in defaults.items()}
    return {**{name: json.dumps(value) for name, value in defaults.items()}, **given}
