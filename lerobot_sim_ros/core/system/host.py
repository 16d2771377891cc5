"""Reports the CPU cores and the memory that this process may use, within the limits of its container."""

import os
import resource
from pathlib import Path

import psutil


def usable_cores() -> int:
    """Return the number of logical CPU cores that this process may use.

    A container sees all of its host's cores, so the number is capped by the cgroup's CPU quota.
    """
    cores = len(os.sched_getaffinity(0))
    quota, period = _cgroup("cpu.max") or ("max", "1")
    return cores if quota == "max" else min(cores, max(1, round(int(quota) / int(period))))


def threads_in_a_core() -> int:
    """Return how many logical cores (hardware threads) share one physical core."""
    return round((psutil.cpu_count() or 1) / (psutil.cpu_count(logical=False) or psutil.cpu_count() or 1))


def free_memory() -> int:
    """Return the memory that this process can still use, in bytes, within its container's limit."""
    memory = int(psutil.virtual_memory().available)
    if (limit := _cgroup("memory.max")) not in ([], ["max"]):
        return min(memory, int(limit[0]) - int(psutil.Process().memory_info().rss))
    return memory


def limit_to_free_memory(shared_by: int) -> None:
    """Limit this process to its present memory plus 1/`shared_by` of the machine's free memory.

    An allocation beyond the limit then fails with an error. Without the limit, the kernel would kill some process.
    """
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    limit = psutil.Process().memory_info().data + free_memory() // shared_by
    resource.setrlimit(resource.RLIMIT_DATA, (limit if soft == resource.RLIM_INFINITY else min(limit, soft), hard))


def _cgroup(name: str) -> list[str]:
    path = Path("/sys/fs/cgroup") / name
    return path.read_text().split() if path.is_file() else []
