"""From a request to a complete `RunSpec`: refuses what cannot work, then asks lerobot about the env and the agent.

What needs no import is checked first.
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
from .earlier_runs import continuing, scored_steps
from .timing import check_measuring, check_time, with_inference_for

NO_LIMIT_S = 1e9
NOT_STORED = ("agent_command", "policy_server.endpoint")  # not even in the command that a dataset's folder gives


def resolve_eval(line: CommandLine[RunRequest], agent: AgentKind | None = None) -> RunSpec:
    """`agent` is the Python API's. Otherwise the flags choose one."""
    request, run = line.request, line.request.run
    kind = type(agent) if agent else _chosen_kind(request, person_allowed=False)
    check_time(run)
    _check_agent(run, kind)
    _check_eval_outputs(run, kind)
    run = with_inference_for(kind, run)
    run = continuing(_with_env(run, _for_agent(kind, request, run.benchmark.env_flags), "env"))
    repeats = adapter_for(run.benchmark.simulator.sim).repeated_starts(run.episodes.n_episodes)
    refuse_unless_allowed("repeated_starts", run.allowed, repeats)
    flags = replace(request.agent, scored_steps=scored_steps(run))
    run = _with_agents(run, line, [agent] if agent else kind.all_from_flags(flags, run))
    if run.episodes.stop_early and len(run.agents) < 2:
        raise UsageError("--eval.stop_early compares agents, so it needs several: --policy.path='[A,B]'.")
    _check_keys(run)
    return with_field(run, "outputs.output_dir", run.outputs.output_dir or _new_folder(run, request.job_name))


def resolve_record(line: CommandLine[RunRequest], agent: AgentKind | None = None) -> RunSpec:
    """`agent` is the Python API's. Otherwise the flags choose one, unless the recorder is to run alone."""
    request, run = line.request, line.request.run
    if run.resources.attach:
        _check_attach(line, agent)
        return _with_checked_dataset(line, None)
    kind = type(agent) if agent else _chosen_kind(request, person_allowed=True)
    check_time(run)
    _check_agent(run, kind)
    run = with_inference_for(kind, _with_checked_dataset(line, agent))
    run = continuing(_with_env(run, _for_agent(kind, request, _recording_env_flags(run)), "robot.env"))
    if run.outputs.recording.fps is None and "fps" in run.benchmark.env_flags:
        run = with_field(run, "outputs.recording.fps", float(run.benchmark.env_flags["fps"]))
    agents = [agent] if agent else kind.all_from_flags(request.agent, run)
    if len(agents) > 1:
        names = ", ".join(each.name for each in agents)
        raise UsageError(f"A recording has one agent, but --policy.path names {len(agents)}: {names}. Choose one.")
    run = _with_agents(run, line, agents)
    _check_keys(run)
    return run


def resolve_sim(line: CommandLine[RunRequest]) -> RunSpec:
    """A run without an agent."""
    run = line.request.run
    check_time(run)
    return _with_env(run, run.benchmark.env_flags, "env")


def check_dataset(dataset: DatasetSpec, resume: bool) -> None:
    """Refuse a name, a folder or an encoder with which the dataset could not be written."""
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", dataset.repo_id):
        raise UsageError(f"--dataset.repo_id is required, as user/name. Got {dataset.repo_id!r}.")
    layout.refuse_overwriting(dataset.folder, resume)
    announce_import("for the dataset")
    layout.video_encoder(dataset)


def _chosen_kind(request: RunRequest, person_allowed: bool) -> type[AgentKind]:
    return chosen_kind(replace(request.agent, has_command=bool(request.run.robot.agent_command)), person_allowed)


def _for_agent(kind: type[AgentKind], request: RunRequest, env_flags: dict[str, str]) -> dict[str, str]:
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
        way_out = "" if kind.origin is not Origin.USER_NODE else " --agent_command starts one for each."
        raise UsageError(
            f"--workers={workers} needs an agent for each sim, but there is one {kind.kind} agent.{way_out}"
        )
    if (kind.is_single or kind.origin is Origin.USER_NODE) and run.resources.ray_address:
        raise UsageError(f"The {kind.kind} agent does not go with --ray.address: it runs on this machine only.")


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
        raise UsageError("--ros_domain_id names one domain, but each worker needs its own. Drop it, or --workers.")
    if robot.agent_command and robot.agent_restart is None and not (robot.profile or {}).get("reset_service"):
        say(
            "note: Unless your node subscribes to episode_start, it is started anew for each episode. If it keeps no "
            "memory between episodes, --agent_restart=false is faster."
        )


def _check_eval_outputs(run: RunSpec, kind: type[AgentKind]) -> None:
    outputs, is_in_parts = run.outputs, run.outputs.resume or run.episodes.shard != (0, 1)
    if run.episodes.stop_early and run.episodes.shard != (0, 1):
        raise UsageError("--eval.stop_early does not go with --shard: no shard sees all the episodes that it compares.")
    if is_in_parts and kind.origin is Origin.CALLER:
        raise UsageError(
            "--resume and --shard do not go with an agent in memory: nothing shows that it is the same one next time. "
            "Save it, and pass policy.path."
        )
    if outputs.output_dir and kind.origin is Origin.CALLER and results_folder.has_episodes(Path(outputs.output_dir)):
        raise UsageError(f"{outputs.output_dir} already holds results. Choose another --output_dir.")
    if outputs.output_dir:
        results_folder.refuse_overwriting(Path(outputs.output_dir), outputs.resume)
        own_files(Path(outputs.output_dir, "bag"))
    elif is_in_parts:
        raise UsageError("--resume and --shard need --output_dir.")
    if run.resources.ray_address and (outputs.full_bag or run.resources.namespace):
        name = "--bag=full" if outputs.full_bag else "--namespace"
        raise UsageError(f"{name} does not go with --ray.address: a worker's topics stay on its own machine.")


def _check_keys(run: RunSpec) -> None:
    simulator = run.benchmark.simulator
    if adapter_for(simulator.sim).keyed(served=simulator.server is not None):
        return
    needs_keys = {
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
    if asked := [name for name, value in needs_keys.items() if value]:
        raise UsageError(
            f"{asked[0]} would give wrong results: as set up here, {simulator.type} cannot start an episode from its "
            "key, because its start state may depend on the resets before it. Its episodes must run once, in order."
        )


def _check_attach(line: CommandLine[RunRequest], agent: AgentKind | None) -> None:
    directing = ("dataset.max_failures", "dataset.episode_time_s", "dataset.fps")
    listening = ("dataset.", "attach", "resume", "network", "print_plan", "sim_timeout_s")
    wrong = [f"--{name}" for name in line.given if name in directing or not name.startswith(listening)]
    if wrong or agent:
        raise UsageError(
            f"{wrong[0] if wrong else 'An agent'} does not go with --attach: a recorder alone only listens."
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
                f"{dataset.bag_folder} already exists. Add --resume=true, or choose another --dataset.root."
            )
        own_files(dataset.bag_folder)
    changes = {"dataset.root": str(dataset.folder), "resume": "true"}
    command = f"lerobot_sim_ros.record({line.given | changes}, agent=…)" if agent else line.repeated(changes)
    stored = "" if agent else line.repeated(changes, NOT_STORED)
    return with_field(run, "outputs.recording", replace(run.outputs.recording, command=command, stored_command=stored))


def _recording_env_flags(run: RunSpec) -> dict[str, str]:
    """With the benchmark's defaults for a recording, or for a resumed one with the values that it has had."""
    given = run.benchmark.env_flags
    defaults = recording_defaults(given.get("type", ""))
    if defaults and (earlier := layout.latest_description(run.outputs.dataset.folder)):
        options = earlier.simulator.sim.get("kwargs") or {}
        defaults = {name: options.get(name, value) for name, value in defaults.items()}
    return {**{name: json.dumps(value) for name, value in defaults.items()}, **given}
