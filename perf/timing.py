"""Measures the ROS round trip, the real-time rate, an idle sim's CPU use, the start-up time, and `--help`."""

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
    """Time the round trip from the sim's 0.9 MB frame to the action of examples/policy_node.py. The target is 1.5 ms.

    For comparison, a plain rclpy node sends the same message, built only once, and waits for the answer.
    """
    node = subprocess.Popen([sys.executable, ROOT / "examples/policy_node.py", "--ros-args", "-r", "__ns:=/bridge"])
    flags = ["--env.type=still", "--env.discover_packages_path=perf.still_env", "--agent=external"]
    flags += ["--namespace=/bridge", "--eval.n_episodes=3", "--allow=untested_timing"]  # The env is not seeded.
    ours: list[float] = []
    bare: list[float] = []
    try:
        for number in range(3):
            timed([OURS, "eval", *flags, f"--output_dir={folder / str(number)}"])
            _, *episodes = Journal(folder / f"{number}/journal.jsonl").episodes()  # Episode 0 includes discovery.
            ours += [ms for episode in episodes for ms in episode.inference_ms.tolist()]
            bare += json.loads(timed([sys.executable, "-m", "perf.bare_node", "/bridge"]).output.splitlines()[-1])
    finally:
        node.kill()
        node.wait()
    median, p99 = np.percentile(ours, [50, 99]).tolist()
    bare_ms = statistics.median(bare)
    return {"median_ms": median, "p99_ms": p99, "bare_rclpy_median_ms": bare_ms, "over_bare_rclpy": median / bare_ms}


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
    """Time a short run without a checkpoint, relative to the time that importing lerobot's policies takes.

    The first run fills the cache, and is reported separately. The target ratio is 0.25.
    """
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
