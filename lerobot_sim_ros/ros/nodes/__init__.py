"""The nodes. Each module has a `Config`, which is its ROS parameters, and `run(session, config)`."""

import ctypes
import importlib
import os
import signal
import sys
from collections.abc import Sequence

from ...errors import RunError

PARENT_VARIABLE = "LEROBOT_SIM_ROS_PARENT"
ERROR_PREFIX = "error: "
_PR_SET_PDEATHSIG = 1
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def die_with_parent() -> None:
    """Have the kernel kill this process when the one that started it ends, even by SIGKILL."""
    if parent := os.environ.pop(PARENT_VARIABLE, ""):
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != int(parent):
            os._exit(1)


def reuse_frame_memory() -> None:
    """glibc maps and unmaps each frame-sized buffer afresh. The page faults double the cost of sending one."""
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
    libc.mallopt(_M_TRIM_THRESHOLD, 128 * 2**20)


def run_node(name: str, arguments: Sequence[str]) -> int:
    die_with_parent()
    reuse_frame_memory()
    from ..session import Session

    module = importlib.import_module(f"{__name__}.{name}")
    session = Session(name, arguments, namespace="/sim")

    def stop(*_: object) -> None:
        session.running = False

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    try:
        return int(module.run(session, session.config(module.Config)))
    except (RunError, OSError) as error:
        print(f"{ERROR_PREFIX}{error}", file=sys.stderr, flush=True)
        return getattr(error, "exit_code", 1)
    finally:
        session.close()
