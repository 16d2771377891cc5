"""The nodes. Each module has a `Config`, which is its ROS parameters, and `run(session, config)`."""

import ctypes
import importlib
import os
import signal
import sys
import time
from collections.abc import Sequence

from ...errors import INTERRUPTED, RunError

PARENT_VARIABLE = "LEROBOT_SIM_ROS_PARENT"
ERROR_PREFIX = "error: "
SECOND_CTRL_C_S = 1.0  # sooner than this, it is the first one again, passed on by a parent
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
    try:
        return _run(name, arguments)
    except (RunError, OSError) as error:
        print(f"{ERROR_PREFIX}{error}", file=sys.stderr, flush=True)
        return getattr(error, "exit_code", 1)


def _run(name: str, arguments: Sequence[str]) -> int:
    from ..session import Session

    module = importlib.import_module(f"{__name__}.{name}")
    session = Session(name, arguments, namespace="/sim")
    stopped_at = 0.0

    def stop(number: int, _: object) -> None:
        nonlocal stopped_at
        if session.running:
            session.running, stopped_at = False, time.monotonic()
        elif number == signal.SIGINT and time.monotonic() - stopped_at > SECOND_CTRL_C_S:
            os._exit(INTERRUPTED)  # out of a long merge, which can be resumed

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    try:
        return int(module.run(session, session.config(module.Config)))
    finally:
        session.close()
