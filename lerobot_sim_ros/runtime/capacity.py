"""How many workers this machine can hold."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from ..core.console import say
from ..core.errors import UsageError
from ..core.manifest import local_benchmarks
from ..core.spec import RunSpec
from ..ros.transport import free_participants, free_segments, remove_dead_segments
from ..sim.benchmarks import adapter_for

SHARED_NODES = 2  # the lead, and a bag writer or a shared policy
RECORDER_MEMORY_GB = 1.0


@dataclass(frozen=True)
class Demand:
    """What decides the number of workers, here or on a cluster."""

    most: int | None  # as asked for, or as the kind of run allows; None for one on each core
    memory_gb: float  # of one worker
    nodes_each: int
    episodes: int | None  # None if only the simulator knows

    @classmethod
    def of(cls, run: RunSpec) -> "Demand":
        """For an evaluation, or for a recording if the run has a dataset."""
        simulator, agent, most = run.benchmark.simulator, run.agent, run.resources.workers
        adapter, served = adapter_for(simulator.sim), simulator.server is not None
        if agent.is_single or not adapter.keyed(served):
            most = 1
        elif served or run.benchmark.realtime:
            most = most or 1  # a server takes one session by default, and load would change real-time scores
        entry = None if served else local_benchmarks().get(simulator.type)
        memory_gb, nodes_each = (entry.worker_memory_gb if entry else 1.0) + agent.memory_gb, 1 if agent.on_gpu else 2
        if run.outputs.dataset.repo_id:
            return cls(most, memory_gb + RECORDER_MEMORY_GB, nodes_each + 1, run.outputs.recording.total)
        tasks = adapter.most_tasks()
        episodes = tasks and tasks * run.episodes.n_episodes * len(run.conditions.latencies_ms)
        return cls(most, memory_gb, nodes_each, episodes)


@dataclass(frozen=True)
class Machine:
    """What is free: cores, gigabytes, DDS participants and shared-memory segments."""

    cores: int
    memory_gb: float
    participants: int
    segments: int

    @classmethod
    def here(cls) -> "Machine":
        """This machine now, within its container's limits."""
        remove_dead_segments()
        cores, memory = len(os.sched_getaffinity(0)), psutil.virtual_memory().available
        # A container sees its host's cores and memory, and is held to its cgroup's.
        quota, period = _cgroup("cpu.max") or ("max", "1")
        if quota != "max":
            cores = min(cores, max(1, round(int(quota) / int(period))))
        if (limit := _cgroup("memory.max")) not in ([], ["max"]):
            memory = min(memory, int(limit[0]) - psutil.Process().memory_info().rss)
        return cls(cores, memory / 1e9, free_participants(), free_segments())


def _cgroup(name: str) -> list[str]:
    path = Path("/sys/fs/cgroup") / name
    return path.read_text().split() if path.is_file() else []


def with_workers_that_fit(run: RunSpec) -> RunSpec:
    """The run, with the number of workers that it gets on this machine."""
    demand = Demand.of(run)
    count, lowered = fit_workers(demand.most, Machine.here(), demand.nodes_each, demand.memory_gb, demand.episodes)
    if lowered:
        say(f"note: {lowered}")
    return with_workers(run, count)


def with_workers(run: RunSpec, count: int) -> RunSpec:
    """The run, with exactly this many workers."""
    return replace(run, resources=replace(run.resources, workers=count))


def fit_workers(
    asked: int | None, machine: Machine, nodes_each: int, memory_gb_each: float, episodes: int | None
) -> tuple[int, str]:
    """The number of workers, and why it is lower than asked, if it is."""
    limits = {
        f"{machine.memory_gb:.1f} GB of memory is free, and each takes about {memory_gb_each:.1f} GB": int(
            machine.memory_gb / memory_gb_each
        ),
        f"/dev/shm has room for {machine.segments} nodes": (machine.segments - 1) // nodes_each,
        f"only {machine.participants} more nodes would find each other in this ROS_DOMAIN_ID": (
            machine.participants - SHARED_NODES
        )
        // nodes_each,
    }
    if machine.participants < nodes_each + SHARED_NODES:
        raise UsageError("This ROS domain is full: more nodes would not find each other. Set another ROS_DOMAIN_ID.")
    if episodes is not None:
        limits[f"there are only {episodes} episodes"] = episodes
    reason = min(limits, key=limits.__getitem__)
    count = max(1, min(asked or machine.cores, limits[reason]))
    return count, f"Using {count} of --workers={asked}: {reason}." if asked and count < asked else ""


def spread(rooms: Mapping[str, int], count: int) -> Counter[str]:
    """How many of `count` workers go to each machine, as evenly as their rooms allow."""
    placed: Counter[str] = Counter()
    for _ in range(min(count, sum(rooms.values()))):
        placed[min((name for name in rooms if placed[name] < rooms[name]), key=placed.__getitem__)] += 1
    return placed
