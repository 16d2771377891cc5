"""Whether any thread of some processes is computing, from Linux's /proc."""

import os
from collections.abc import Collection
from contextlib import suppress


def are_at_rest(pids: Collection[int]) -> bool:
    """Looks twice, since a thread may hand work to another that has been looked at already, and go to sleep."""
    first = _time_slices(pids)
    return first is not None and first == _time_slices(pids)


def _time_slices(pids: Collection[int]) -> list[bytes] | None:
    """How often each thread has run. None if one is running, or waits for a core or the disk."""
    counts = []
    for pid in pids:
        with suppress(OSError):  # it has just ended
            for thread in os.listdir(f"/proc/{pid}/task"):
                with open(f"/proc/{pid}/task/{thread}/status", "rb", buffering=0) as file:
                    status = file.read(4096)
                if b"\nState:\tR" in status or b"\nState:\tD" in status:
                    return None
                counts.append(status[status.rfind(b"\nvoluntary_ctxt_switches") :])
    return counts
