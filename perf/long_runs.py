"""Measures whether time and memory stay constant in long runs, and how long `record` and `replay` take."""

import json
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from .commands import BIN, OURS, timed


class Watch:
    """Samples the memory, file descriptors and CPU time of a run's nodes, against the number of finished episodes."""

    def __init__(self, count: Callable[[], int]) -> None:
        self._count, self._most, self.reached_most_at = count, 0, 0.0
        self._samples: list[dict[str, float]] = []

    def __call__(self, program: psutil.Process) -> None:
        with suppress(psutil.Error, OSError):
            nodes = program.children()
            if (count := self._count()) > self._most:  # A recording's parts are deleted after the merge.
                self._most, self.reached_most_at = count, time.time()
            sample = {"episodes": self._most, "at": time.monotonic()}
            sample["memory_mb"] = sum(node.memory_info().rss for node in nodes) / 2**20
            sample["descriptors"] = sum(node.num_fds() for node in nodes)
            for node in nodes:
                role = "sims_cpu_s" if "sim" in node.cmdline() else "others_cpu_s"
                sample[role] = sample.get(role, 0) + sum(node.cpu_times()[:2])
            self._samples.append(sample | {"shared_memory_mb": shutil.disk_usage("/dev/shm").used / 2**20})

    def between(self, first: int, last: int) -> dict[str, float]:
        samples = [sample for sample in self._samples if first <= sample["episodes"] < last]
        a, b = samples[0], samples[-1]
        peaks = {name: max(s[name] for s in samples) for name in ("memory_mb", "descriptors", "shared_memory_mb")}
        # The sims do the same work throughout, so their CPU time separates a slower run from a slower machine.
        others, sims = (b[name] - a[name] for name in ("others_cpu_s", "sims_cpu_s"))
        seconds = (b["at"] - a["at"]) / (b["episodes"] - a["episodes"])
        return {"seconds_an_episode": seconds, "other_nodes_over_sims": others / sims, **peaks}


def soak(folder: Path) -> dict[str, Any]:
    watch = Watch(lambda: (folder / "journal.jsonl").read_bytes().count(b"\n") - 1)
    flags = ["--env.type=pusht", "--agent=random", "--eval.n_episodes=5000", "--eval.max_episode_steps=10"]
    timed([OURS, "eval", *flags, f"--output_dir={folder}"], watch)
    return {"100 to 600": watch.between(100, 600), "4500 to 5000": watch.between(4500, 5000)}


RECORD = ["--robot.type=sim", "--robot.env.type=pusht", "--dataset.repo_id=perf/pusht"]


def record_soak(folder: Path) -> dict[str, Any]:
    watch = Watch(lambda: len(list(folder.glob(".recording/parts/*"))))
    flags = [*RECORD, "--agent=random", "--dataset.num_episodes=1000", "--eval.max_episode_steps=10"]
    run = timed([OURS, "record", *flags, f"--dataset.root={folder}"], watch)
    stretches = {f"{first} to {first + 200}": watch.between(first, first + 200) for first in (20, 400, 790)}
    return {**stretches, "merge_s": run.began_at + run.seconds - watch.reached_most_at, "whole_s": run.seconds}


def record(folder: Path, episodes: int = 50) -> dict[str, Any]:
    flags = [*RECORD, f"--dataset.num_episodes={episodes}"]
    ours = timed([OURS, "record", *flags, "--agent=random", f"--dataset.root={folder / 'ours'}"])
    flags += ["--teleop.discover_packages_path=perf.steady_teleop", "--teleop.type=steady", "--play_sounds=false"]
    flags += ["--teleop.action={agent.x: 250, agent.y: 250}", "--dataset.single_task=Push", "--dataset.fps=10"]
    flags += ["--dataset.reset_time_s=0", "--dataset.streaming_encoding=true", "--dataset.push_to_hub=false"]
    theirs = timed([BIN / "lerobot-record", *flags, f"--dataset.root={folder / 'theirs'}"])
    frames = {json.loads((folder / side / "meta/info.json").read_text())["total_frames"] for side in ("ours", "theirs")}
    if len(frames) != 1:
        raise SystemExit(f"The two recordings have different numbers of frames: {frames}")
    times = {"ours_s": ours.seconds, "lerobot_record_s": theirs.seconds}
    return {"frames": frames.pop(), **times, "speed_up": theirs.seconds / ours.seconds, "target": 12}


def checking(folder: Path) -> dict[str, Any]:
    """Time `replay` against plain Meta-World stepping of the same actions, and measure its memory for two bag sizes."""
    flags = ["--env.type=metaworld", "--env.task=push-v3", "--agent=expert"]
    runs = {}
    for count in (10, 100):
        timed([OURS, "eval", *flags, f"--eval.n_episodes={count}", f"--output_dir={folder / str(count)}"])
        runs[count] = timed([OURS, "replay", folder / str(count)])
    bare_s = float(timed([sys.executable, "-m", __name__, folder / "100"]).output.split()[-1])
    each_s = (runs[100].seconds - runs[10].seconds) / 90
    return {
        "seconds_an_episode": each_s,
        "over_bare_physics": each_s / (bare_s / 100),
        "whole_command_over_bare_physics": runs[100].seconds / bare_s,
        "peak_mb": {f"{count} episodes": run.peak_mb for count, run in runs.items()},
    }


def _bare_physics(folder: Path) -> float:
    from lerobot.sim.integrations.metaworld import MetaworldEnv

    from lerobot_sim_ros.storage.journal import Journal

    wrapper = MetaworldEnv("push-v3")
    wrapper.reset(seed=0)
    episodes, env = list(Journal(folder / "journal.jsonl").episodes()), wrapper._env
    start = time.perf_counter()
    for episode in episodes:
        env.seed(episode.key.seed)
        env.reset(seed=episode.key.seed)
        for action in episode.actions.reshape(-1, 4):
            env.step(action)
    seconds = time.perf_counter() - start
    wrapper.close()
    return seconds


if __name__ == "__main__":
    print(_bare_physics(Path(sys.argv[1])))
