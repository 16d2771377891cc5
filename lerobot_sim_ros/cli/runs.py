"""`eval`, `record` and `sim`: flags to a plan, and the plan run as child processes."""

import gc
import json
import os
import re
import sys
import uuid
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from ..allowances import refuse_unless_allowed
from ..bags.writer import own_files
from ..datasets import layout
from ..errors import UsageError
from ..graph.capacity import Demand, Machine, fit_workers
from ..graph.cluster import run_on_ray
from ..graph.plan import Plan, Workers, plan_alone, plan_eval, plan_record
from ..graph.processes import run_plan
from ..manifest import local_benchmarks
from ..privacy import without_paths
from ..ros.evaluation import EvalOptions
from ..ros.nodes import sim
from ..ros.recording import RecordOptions
from ..ros.transport import NETWORK_VARIABLE, configure_dds
from ..scoring.folder import refuse_overwriting
from ..sim.benchmarks import adapter_for, is_built_in, recording_defaults
from ..sim.machine import Timing
from .agent import ResolvedAgent, require_one_agent, resolve_agent
from .benchmark import ResolvedEnv, resolve_env
from .dataset import dataset_options
from .flags import Flags
from .provenance import provenance

RECORDER_MEMORY_GB = 1.0


@dataclass(frozen=True)
class Evaluation:
    workers: Workers
    options: EvalOptions
    demand: Demand


def execute(flags: Flags) -> int:
    if flags.values.get("ray.address") and not flags["print_plan"]:
        run = _evaluation(flags)
        return run_on_ray(flags["ray.address"], run.workers, run.demand, run.options)
    plan = make_plan(flags)
    if flags["print_plan"]:
        print(plan.parameter_file(), end="")
        return 0
    gc.freeze()  # forked nodes then share these objects' pages, and do not sweep them
    try:
        return run_plan(plan, flags.values.get("verbose", False))
    finally:
        gc.unfreeze()


def make_plan(flags: Flags) -> Plan:
    os.environ[NETWORK_VARIABLE] = json.dumps(flags["network"])
    configure_dds()  # each node does so too, but what is wrong with the environment is best said once, and at once
    if flags.command.name == "eval":
        run = _evaluation(flags)
        return plan_eval(run.workers, run.options)
    if flags.command.name == "record":
        return _lone_recorder(flags) if flags["attach"] else _recording(flags)
    timing = _timing(flags)
    config = sim.Config(
        resolve_env(flags.group("env")).benchmark,
        timing,
        flags["privileged"],
        seed=flags["seed"],
        latency_ms=flags["sim.latency_ms"],
        max_episode_steps=flags["eval.max_episode_steps"] or 0,
        joy_map=flags["joy_map"] or "",
        allow=list(flags["allow"]),
    )
    return plan_alone("sim", config, flags["namespace"], flags["network"])


def _timing(flags: Flags) -> Timing:
    realtime = flags["sim.mode"] == "realtime"
    if realtime and flags["sim.latency_ms"] not in (0, [0]):
        raise UsageError("--sim.latency_ms stays in lockstep. In real time, the latency is the policy's own.")
    if not realtime and flags["sim.speed"] != 1:
        raise UsageError("--sim.speed needs --sim.mode=realtime. Lockstep runs as fast as it can.")
    return Timing(realtime, flags["sim.speed"], flags["timeout_s"])


def _workers(
    flags: Flags, env: ResolvedEnv, agent: ResolvedAgent, episodes: int | None, recording: bool
) -> tuple[Workers, Demand]:
    benchmark, asked, timing = env.benchmark, flags["workers"], _timing(flags)
    if not adapter_for(benchmark.sim).keyed(served=benchmark.server is not None):
        _refuse_what_needs_keys(flags, benchmark.type)
        asked = 1
    if agent.spec.kind in ("external", "teleop"):
        if (asked or 1) > 1:
            raise UsageError(
                f"--workers={asked} needs an agent for each sim, but there is one {agent.spec.kind} agent."
            )
        asked = 1
    if benchmark.server or timing.realtime:
        asked = asked or 1  # a server takes one session by default, and load would change real-time scores
    entry = None if benchmark.server else local_benchmarks().get(benchmark.type)
    memory_gb = (entry.worker_memory_gb if entry else 1.0) + agent.memory_gb + recording * RECORDER_MEMORY_GB
    demand, count = Demand(asked, memory_gb, 1 + (not agent.on_gpu) + recording, episodes), 1
    if not flags.values.get("ray.address"):  # a cluster asks each of its machines
        count, lowered = fit_workers(asked, Machine.here(), demand.nodes_each, memory_gb, episodes)
        if lowered:
            print(f"note: {lowered}", file=sys.stderr)
    workers = Workers(
        benchmark,
        agent.spec,
        run_id=uuid.uuid4().hex[:8],
        count=count,
        timing=timing,
        namespace=flags["namespace"],
        network=flags["network"],
        share_policy=agent.on_gpu,
        joy_map=flags["joy_map"] or "",
        sim_timeout_s=flags["sim_timeout_s"],
        agent_summary=agent.summary,
        allow=list(flags["allow"]),
    )
    return workers, demand


def _refuse_what_needs_keys(flags: Flags, benchmark: str) -> None:
    latencies = flags["sim.latency_ms"]
    asked = {
        "--resume": flags["resume"],
        "--workers": (flags["workers"] or 1) > 1,
        "a list in --sim.latency_ms": isinstance(latencies, list) and len(latencies) > 1,
        **{f"--{name}": flags.values.get(name) for name in ("shard", "ray.address", "videos")},
    }
    for name in (name for name, value in asked.items() if value):
        raise UsageError(
            f"{name} would give wrong results: as set up here, {benchmark} cannot start an episode from its key, "
            "because its start state may depend on the resets before it. Its episodes must run once, in order."
        )


def _evaluation(flags: Flags) -> Evaluation:
    require_one_agent(flags)
    if flags["output_dir"]:
        refuse_overwriting(Path(flags["output_dir"]), flags["resume"])
        own_files(Path(flags["output_dir"], "bag"))
    elif flags["resume"] or flags["shard"]:
        raise UsageError("--resume and --shard need --output_dir.")
    if flags["ray.address"]:
        local_only = {"--bag=full": flags["bag"] == "full", "--agent=external": flags["agent"] == "external"}
        for name in (name for name, given in (local_only | {"--namespace": flags["namespace"]}).items() if given):
            raise UsageError(f"{name} does not go with --ray.address: a worker's topics stay on its own machine.")
    env = resolve_env(flags.group("env"))
    adapter = adapter_for(env.benchmark.sim)
    refuse_unless_allowed("repeated_starts", flags["allow"], adapter.repeated_starts(flags["eval.n_episodes"]))
    agent, tasks = resolve_agent(flags, env), adapter.most_tasks()
    episodes = tasks and tasks * flags["eval.n_episodes"] * len(flags["sim.latency_ms"])
    workers, demand = _workers(flags, env, agent, episodes, recording=False)
    job_name = re.sub(r"[^\w.-]", "_", flags["job_name"] or f"{env.benchmark.type}_{agent.spec.kind}")
    fresh = Path("outputs/eval", f"{datetime.now():%Y-%m-%d/%H-%M-%S}_{job_name}_{workers.run_id[:4]}").absolute()
    # A bag rebuilds built-in benchmarks only. A server's address is left out, because results get shared.
    env_flags = {} if is_built_in(env.benchmark.sim) else flags.group("env")
    replay_flags = [f"--env.{name}={text}" for name, text in env_flags.items() if not name.startswith("server")]
    facts = {"workers": workers.count, "replay_flags": without_paths(replay_flags), "allowed": sorted(flags["allow"])}
    options = EvalOptions(
        output_dir=flags["output_dir"] or str(fresh),
        n_episodes=flags["eval.n_episodes"],
        seed=flags["seed"],
        max_episode_steps=flags["eval.max_episode_steps"],
        latencies_ms=flags["sim.latency_ms"],
        shard=flags["shard"] or [0, 1],
        resume=flags["resume"],
        fail_below=flags["fail_below"],
        videos=flags["videos"],
        server=env.benchmark.server,
        full_bag=flags["bag"] == "full",
        smoke=flags["smoke"] or env.shortened,
        settings={"agent": agent.identity, "speed": flags["sim.speed"]},
        provenance={**provenance(), **agent.provenance, **facts},
    )
    return Evaluation(workers, options, demand)


def _recording(flags: Flags) -> Plan:
    require_one_agent(flags)
    dataset = dataset_options(flags)
    bag = Path(f"{dataset.folder}_bag") if flags["bag"] == "full" else None
    if bag and bag.exists() and not flags["resume"]:
        raise UsageError(f"{bag} already exists. Add --resume=true, or choose another --dataset.root.")
    if bag:
        own_files(bag)
    env = resolve_env(_recording_env_flags(flags, dataset), "robot.env")
    total = flags["dataset.num_episodes"] or RecordOptions.num_episodes
    workers, _ = _workers(flags, env, resolve_agent(flags, env), total, recording=True)
    options = RecordOptions(
        num_episodes=total,
        seed=flags["seed"],
        latency_ms=flags["sim.latency_ms"],
        max_episode_steps=flags["eval.max_episode_steps"] or 0,
        max_failures=flags["dataset.max_failures"],
        task_id=flags["robot.task_id"],
        fps=flags["dataset.fps"] or (float(env.flags["fps"]) if "fps" in env.flags else None),
        episode_time_s=flags["dataset.episode_time_s"],
        resume=flags["resume"],
        command=_resume_command(flags, dataset),
        allow=list(flags["allow"]),
    )
    return plan_record(workers, options, dataset, str(bag) if bag else None)


def _recording_env_flags(flags: Flags, dataset: layout.DatasetOptions) -> dict[str, str]:
    """With the benchmark's defaults for a recording, or for a resumed one with the values that it has had."""
    given = flags.group("robot.env")
    defaults = recording_defaults(given.get("type", ""))
    if defaults and (earlier := layout.latest_description(dataset.folder)):
        options = earlier["settings"]["sim"].get("kwargs") or {}
        defaults = {name: options.get(name, value) for name, value in defaults.items()}
    return {**{name: json.dumps(value) for name, value in defaults.items()}, **given}


def _lone_recorder(flags: Flags) -> Plan:
    directing = ("dataset.max_failures", "dataset.episode_time_s", "dataset.fps")
    listening = ("dataset.", "attach", "resume", "network", "print_plan", "sim_timeout_s")
    for name in flags.given:
        if name in directing or not name.startswith(listening):
            raise UsageError(f"--{name} does not go with --attach: a recorder alone only listens.")
    dataset = dataset_options(flags)
    from ..ros.nodes import recorder

    total, command = flags["dataset.num_episodes"] or 0, _resume_command(flags, dataset)
    config = recorder.Config(dataset, "", total, flags["resume"], command, flags["sim_timeout_s"])
    return plan_alone("recorder", config, flags["attach"], flags["network"])


def _resume_command(flags: Flags, dataset: layout.DatasetOptions) -> str:
    return flags.command_line(**{"dataset.root": str(dataset.folder), "resume": "true"})
