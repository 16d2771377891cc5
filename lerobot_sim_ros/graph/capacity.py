"""How many workers this machine can hold."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import psutil

from ..errors import UsageError
from ..ros.transport import free_participants, free_segments, remove_dead_segments

SHARED_NODES = 2  # the lead, and a bag writer or a shared policy


@dataclass(frozen=True)
class Demand:
    """What decides the number of workers, here or on a cluster."""

    most: int | None  # as asked for, or as the kind of run allows; None for one on each core
    memory_gb: float  # of one worker
    nodes_each: int
    episodes: int | None


@dataclass(frozen=True)
class Machine:
    cores: int
    memory_gb: float
    participants: int
    segments: int

    @classmethod
    def here(cls) -> "Machine":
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
