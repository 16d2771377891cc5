"""Runs complete commands, as a user would, and times them."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
OURS = str(BIN / "lerobot-sim-ros")


@dataclass(frozen=True)
class Timed:
    seconds: float
    began_at: float  # The start time on the wall clock.
    peak_mb: float  # The peak memory of the main process.
    output: str


def timed(command: Sequence[object], watch: Callable[[psutil.Process], None] | None = None) -> Timed:
    environment = {"MUJOCO_GL": "egl", **os.environ, "PYTHONPATH": str(ROOT)}
    with tempfile.TemporaryFile("w+") as log:
        began_at, start = time.time(), time.perf_counter()
        process = psutil.Popen([str(word) for word in command], stdout=log, stderr=subprocess.STDOUT, env=environment)
        while not (ended := os.wait4(process.pid, os.WNOHANG if watch else 0))[0]:
            assert watch is not None
            watch(process)
            time.sleep(0.25)
        seconds = time.perf_counter() - start
        log.seek(0)
        output = log.read()
    if ended[1]:
        raise SystemExit(f"Failed: {command}\n{output[-4000:]}")
    return Timed(seconds, began_at, ended[2].ru_maxrss / 1024, output)
