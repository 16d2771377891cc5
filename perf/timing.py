"""The bridge's round trip, the real-time rate, an idle sim, and `--help`."""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from lerobot_sim_ros.storage.journal import Journal

from .commands import OURS, ROOT, timed


def bridge(folder: Path) -> dict[str, Any]:
    """From the sim having a 0.9 MB frame to its having the action, through examples/policy_node.py."""
    node = subprocess.Popen([sys.executable, ROOT / "examples/policy_node.py", "--ros-args", "-r", "__ns:=/bridge"])
    try:
        flags = ["--env.type=still", "--env.discover_packages_path=perf.still_env", "--agent=external"]
        timed([OURS, "eval", *flags, "--namespace=/bridge", "--eval.n_episodes=6", f"--output_dir={folder}"])
    finally:
        node.kill()
        node.wait()
    _, *episodes = Journal(folder / "journal.jsonl").episodes()  # the first waits for discovery
    median, p99 = np.percentile(np.concatenate([episode.inference_ms for episode in episodes]), [50, 99]).tolist()
    return {"median_ms": median, "p99_ms": p99}


def realtime(folder: Path) -> dict[str, Any]:
    flags = ["--env.type=pusht", "--agent=random", "--sim.mode=realtime", "--eval.n_episodes=1"]
    timed([OURS, "eval", *flags, f"--output_dir={folder}"])
    return dict(json.loads((folder / "metrics.json").read_text())["realtime"])


def idle(folder: Path) -> dict[str, Any]:
    with psutil.Popen([OURS, "sim", "--env.type=pusht", "--namespace=/idle"], stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        time.sleep(2)
        processes = [program, *program.children()]
        before = sum(sum(process.cpu_times()[:2]) for process in processes)
        time.sleep(20)
        used = sum(sum(process.cpu_times()[:2]) for process in processes) - before
        program.terminate()
    return {"percent_of_a_core": 100 * used / 20}


def help_text(folder: Path) -> dict[str, Any]:
    return {"seconds": statistics.median(timed([OURS, "eval", "--help"]).seconds for _ in range(5))}
