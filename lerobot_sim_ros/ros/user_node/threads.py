"""Finds out from Linux's /proc whether all threads of some processes are idle."""

import os
from collections.abc import Collection
from contextlib import suppress


def are_at_rest(pids: Collection[int]) -> bool:
    """Return whether every thread of these processes is idle.

    All threads are checked twice. In a single pass, a thread could wake one that was already checked, and then go to
    sleep before its own check.
    """
    first = _time_slices(pids)
    return first is not None and first == _time_slices(pids)


def _time_slices(pids: Collection[int]) -> list[bytes] | None:
    """Return each thread's context switch counts, or None if any thread is running or waiting for a core or disk."""
    counts = []
    for pid in pids:
        with suppress(OSError):  # The process or thread has just ended.
            for thread in os.listdir(f"/proc/{pid}/task"):
                with open(f"/proc/{pid}/task/{thread}/status", "rb", buffering=0) as file:
                    status = file.read(4096)
                if b"\nState:\tR" in status or b"\nState:\tD" in status:
                    return None
                counts.append(status[status.rfind(b"\nvoluntary_ctxt_switches") :])
    return counts
