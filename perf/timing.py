"""The bridge's round trip, the real-time rate, an idle sim, a quick start, and `--help`."""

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


def quick_start(folder: Path) -> dict[str, Any]:
    """A short run without a checkpoint, from its second time on, against importing lerobot's policies. Target: 0.25."""
    flags = ["--env.type=pusht", "--agent=random", "--eval.n_episodes=1", "--eval.max_episode_steps=30"]
    program = ["env", f"XDG_CACHE_HOME={folder / 'cache'}", OURS, "eval", *flags]
    first = timed([*program, f"--output_dir={folder / 'first'}"]).seconds
    ours, peer = [], []
    for number in range(5):
        ours.append(timed([*program, f"--output_dir={folder / str(number)}"]).seconds)
        peer.append(timed([sys.executable, "-c", "import lerobot.policies"]).seconds)
    began = time.perf_counter()
    with subprocess.Popen(
        [*program, f"--output_dir={folder / 'last'}"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as run:
        run.stdout.readline()
        first_line_s = time.perf_counter() - began
        run.communicate()
    return {
        "first_run_s": first,
        "first_line_s": first_line_s,
        "seconds": statistics.median(ours),
        "import_s": statistics.median(peer),
        "ratio": statistics.median(ours) / statistics.median(peer),
        "worst_ratio": max(ours) / min(peer),
    }


def help_text(folder: Path) -> dict[str, Any]:
    return {"seconds": statistics.median(timed([OURS, "eval", "--help"]).seconds for _ in range(5))}
