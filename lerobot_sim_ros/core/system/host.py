"""This machine's cores and memory, within its container's limits."""

import os
import resource
from pathlib import Path

import psutil


def usable_cores() -> int:
    """Logical ones. A container sees its host's, and is held to its cgroup's quota."""
    cores = len(os.sched_getaffinity(0))
    quota, period = _cgroup("cpu.max") or ("max", "1")
    return cores if quota == "max" else min(cores, max(1, round(int(quota) / int(period))))


def threads_in_a_core() -> int:
    """Of the logical cores, how many share a physical one."""
    return round((psutil.cpu_count() or 1) / (psutil.cpu_count(logical=False) or psutil.cpu_count() or 1))


def free_memory() -> int:
    """In bytes."""
    memory = int(psutil.virtual_memory().available)
    if (limit := _cgroup("memory.max")) not in ([], ["max"]):
        return min(memory, int(limit[0]) - int(psutil.Process().memory_info().rss))
    return memory


def limit_to_free_memory(shared_by: int) -> None:
    """From now on, an allocation past this process's share fails. Otherwise the kernel would kill some process."""
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    limit = psutil.Process().memory_info().data + free_memory() // shared_by
    resource.setrlimit(resource.RLIMIT_DATA, (limit if soft == resource.RLIM_INFINITY else min(limit, soft), hard))


def _cgroup(name: str) -> list[str]:
    path = Path("/sys/fs/cgroup") / name
    return path.read_text().split() if path.is_file() else []
