"""Holds the ROS nodes. Each module has a `Config` dataclass of its ROS parameters, and `run(node, config)`."""

import importlib
import os
import signal
import time
from collections.abc import Sequence

from ...core.errors import INTERRUPTED, RunError
from ...core.system.process import die_with_parent, expected_errors, report_error, reuse_frame_memory

SECOND_CTRL_C_S = 1.0  # An earlier SIGINT is only the first Ctrl-C again, forwarded by a parent process.


def run_node(name: str, arguments: Sequence[str]) -> int:
    """Run the node of this name in this process, with ROS command-line arguments. Return the exit code."""
    die_with_parent()
    reuse_frame_memory()
    try:
        with expected_errors():
            return _run(name, arguments)
    except RunError as error:
        return report_error(error)


def _run(name: str, arguments: Sequence[str]) -> int:
    from ..node import RosNode

    module = importlib.import_module(f"{__name__}.{name}")
    node = RosNode(name, arguments, namespace="/sim")
    stopped_at = 0.0

    def stop(number: int, _: object) -> None:
        nonlocal stopped_at
        if node.running:
            node.running, stopped_at = False, time.monotonic()
        elif number == signal.SIGINT and time.monotonic() - stopped_at > SECOND_CTRL_C_S:
            os._exit(INTERRUPTED)  # This interrupts a long merge, which can be resumed later.

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    try:
        return int(module.run(node, node.config(module.Config)))
    finally:
        node.close()
