"""`eval`, `record` and `sim`: flags to a plan, and the plan run as child processes."""

import gc
import re
import sys
import uuid
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from ruamel.yaml import YAML

from ..datasets import layout
from ..errors import UsageError
from ..graph.capacity import Machine, fit_workers
from ..graph.cluster import run_on_ray
from ..graph.plan import Plan, Workers, plan_alone, plan_eval, plan_record
from ..graph.processes import run_plan
from ..manifest import local_benchmarks
from ..ros.evaluation import EvalOptions
from ..ros.nodes import sim
from ..ros.recording import RecordOptions
from ..scoring import journal
from ..sim.benchmarks import adapter_for, is_built_in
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
    memory_gb: float  # of one worker


def execute(flags: Flags) -> int:
    if flags.values.get("ray.address") and not flags["print_plan"]:
        run = _evaluation(flags)
        return run_on_ray(flags["ray.address"], run.workers, flags["workers"], run.memory_gb, run.options)
    plan = make_plan(flags)
    if flags["print_plan"]:
        yaml = YAML(typ="safe", pure=True)
        yaml.default_flow_style, yaml.width = False, 1 << 20
        yaml.dump(plan.parameter_file(), sys.stdout)
        return 0
    gc.freeze()  # forked nodes then share these objects' pages, and do not sweep them
    try:
        return run_plan(plan, flags.values.get("verbose", False))
    finally:
        gc.unfreeze()


def make_plan(flags: Flags) -> Plan:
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
) -> tuple[Workers, float]:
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
    count = 1
    if not flags.values.get("ray.address"):
        nodes_each = 1 + (not agent.on_gpu) + recording
        count, lowered = fit_workers(asked, Machine.here(), nodes_each, memory_gb, episodes)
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
    )
    return workers, memory_gb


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
        journal.refuse_overwriting(Path(flags["output_dir"]), flags["resume"])
    elif flags["resume"] or flags["shard"]:
        raise UsageError("--resume and --shard need --output_dir.")
    if flags["ray.address"]:
        local_only = {"--bag=full": flags["bag"] == "full", "--agent=external": flags["agent"] == "external"}
        for name in (name for name, given in (local_only | {"--namespace": flags["namespace"]}).items() if given):
            raise UsageError(f"{name} does not go with --ray.address: a worker's topics stay on its own machine.")
    env = resolve_env(flags.group("env"))
    agent = resolve_agent(flags, env)
    tasks = adapter_for(env.benchmark.sim).most_tasks()
    episodes = tasks and tasks * flags["eval.n_episodes"] * len(flags["sim.latency_ms"])
    workers, memory_gb = _workers(flags, env, agent, episodes, recording=False)
    job_name = re.sub(r"[^\w.-]", "_", flags["job_name"] or f"{env.benchmark.type}_{agent.spec.kind}")
    fresh = Path("outputs/eval", f"{datetime.now():%Y-%m-%d/%H-%M-%S}_{job_name}_{workers.run_id[:4]}").absolute()
    # A bag rebuilds built-in benchmarks only. A server's address is left out, because results get shared.
    env_flags = {} if is_built_in(env.benchmark.sim) else flags.group("env")
    replay_flags = [f"--env.{name}={text}" for name, text in env_flags.items() if not name.startswith("server")]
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
        provenance={**provenance(), **agent.provenance, "workers": workers.count, "replay_flags": replay_flags},
    )
    return Evaluation(workers, options, memory_gb)


def _recording(flags: Flags) -> Plan:
    require_one_agent(flags)
    dataset = dataset_options(flags)
    bag = Path(f"{dataset.folder}_bag") if flags["bag"] == "full" else None
    if bag and bag.exists() and not flags["resume"]:
        raise UsageError(f"{bag} already exists. Add --resume=true, or choose another --dataset.root.")
    env = resolve_env(flags.group("robot.env"), "robot.env")
    total = flags["dataset.num_episodes"] or RecordOptions.num_episodes
    workers, _ = _workers(flags, env, resolve_agent(flags, env), total, recording=True)
    options = RecordOptions(
        num_episodes=total,
        seed=flags["seed"],
        latency_ms=flags["sim.latency_ms"],
        max_episode_steps=flags["eval.max_episode_steps"] or 0,
        max_failures=flags["dataset.max_failures"],
        task_id=flags["robot.task_id"],
        fps=flags["dataset.fps"],
        episode_time_s=flags["dataset.episode_time_s"],
        resume=flags["resume"],
        command=_resume_command(flags, dataset),
    )
    return plan_record(workers, options, dataset, str(bag) if bag else None)


def _lone_recorder(flags: Flags) -> Plan:
    directing = ("dataset.max_failures", "dataset.episode_time_s", "dataset.fps")
    for name in flags.given:
        if name in directing or not name.startswith(("dataset.", "attach", "resume", "network", "print_plan")):
            raise UsageError(f"--{name} does not go with --attach: a recorder alone only listens.")
    dataset = dataset_options(flags)
    from ..ros.nodes import recorder

    config = recorder.Config(
        dataset, "", flags["dataset.num_episodes"] or 0, flags["resume"], _resume_command(flags, dataset)
    )
    return plan_alone("recorder", config, flags["attach"], flags["network"])


def _resume_command(flags: Flags, dataset: layout.DatasetOptions) -> str:
    return flags.command_line(**{"dataset.root": str(dataset.folder), "resume": "true"})
