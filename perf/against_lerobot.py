"""The whole `eval` command against `lerobot-eval`: same checkpoint, same episodes, same cap, in turn."""

import json
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lerobot_sim_ros.storage.journal import Journal

from .commands import OURS, Timed, timed


@dataclass(frozen=True)
class Row:
    env: list[str]
    chunk: int
    cap: int  # lerobot-eval draws every frame, so whole episodes would take it hours on a CPU
    target: float


ALOHA = ["--env.type=aloha", "--env.task=AlohaTransferCube-v0"]
ROWS = {
    "pusht": Row(["--env.type=pusht"], 1, 300, 1),
    "metaworld": Row(["--env.type=metaworld", "--env.task=pick-place-v3"], 50, 500, 15),
    "aloha": Row(ALOHA, 100, 400, 20),
    "libero": Row(["--env.type=libero", "--env.task=libero_spatial", "--env.task_ids=[0]"], 10, 100, 4),
    "aloha_1": Row(ALOHA, 1, 20, 2),
}


def _episodes(folder: Path) -> list[tuple[Any, ...]]:
    tasks = json.loads((folder / "eval_info.json").read_text())["per_task"]
    entries = [entry for task in tasks for entry in task["metrics"]["per_episode"]]
    return [(entry["seed"], entry["success"], entry["sum_reward"], entry["max_reward"]) for entry in entries]


def _figure(name: str, output: str) -> float:
    return float(re.findall(rf"^{name} ([\d.]+)$", output, re.MULTILINE)[0])


def measure(name: str, folder: Path, episodes: int, cap: int | None, peers: list[str], device: str) -> dict[str, Any]:
    """`peers` are lerobot-eval's settings to try beside batch size 1: batch, batch_sync, no_videos."""
    from .checkpoints import save_checkpoint

    row = ROWS[name]
    checkpoint = save_checkpoint(
        folder / "policy", name.partition("_")[0], chunk_size=row.chunk, n_action_steps=row.chunk
    )
    flags = [*row.env, f"--policy.path={checkpoint}", f"--policy.device={device}", f"--eval.n_episodes={episodes}"]
    flags.append(f"--eval.max_episode_steps={cap or row.cap}")
    # PushT gains from one large batch; drawing on a CPU gains from no more envs than cores.
    batch = f"--eval.batch_size={episodes if name == 'pusht' else min(episodes, os.cpu_count() or 1)}"
    settings = {
        "batch_1": ["--eval.batch_size=1"],
        "batch": [batch, "--eval.use_async_envs=true"],
        "batch_sync": [batch, "--eval.use_async_envs=false"],
        "no_videos": ["--no-videos", batch, f"--eval.use_async_envs={str(name != 'pusht').lower()}"],
    }

    def peer(setting: str) -> Timed:
        return timed(
            [sys.executable, "-m", "perf.peer", *settings[setting], *flags, f"--output_dir={folder / setting}"]
        )

    def eval_s(run: str) -> float:
        return float(json.loads((folder / run / "eval_info.json").read_text())["overall"]["eval_s"])

    theirs = {"batch_1": peer("batch_1")}
    ours = timed([OURS, "eval", *flags, f"--output_dir={folder / 'ours'}"])
    theirs |= {setting: peer(setting) for setting in peers}
    alone = timed([OURS, "eval", *flags, "--workers=1", f"--output_dir={folder / 'alone'}"])
    floor_s = _figure("floor", timed([sys.executable, "-m", "perf.floor", *flags]).output)
    equal = all(_episodes(folder / run) == _episodes(folder / "batch_1") for run in ("ours", "alone"))
    if not equal and device == "cpu":  # on a GPU, lerobot-eval need not even equal itself
        raise SystemExit(f"{name}: our scores are not lerobot-eval's")

    best = min(theirs.keys() - {"no_videos"}, key=lambda setting: theirs[setting].seconds)
    first = next(Journal(folder / "alone/journal.jsonl").episodes())
    began_at = (folder / "alone/eval_info.json").stat().st_mtime - eval_s("alone")  # late by the time to write it
    return {
        "episodes": episodes,
        "cap": cap or row.cap,
        "scores_equal": equal,
        "ours_s": ours.seconds,
        "lerobot_eval_s": {setting: run.seconds for setting, run in theirs.items()},
        "speed_up": {setting: run.seconds / ours.seconds for setting, run in theirs.items()},
        "target": row.target,
        "speed_up_after_start": eval_s(best) / eval_s("ours"),
        "floor_s": floor_s,
        "over_floor": {"default_workers": eval_s("ours") / floor_s, "one_worker": eval_s("alone") / floor_s},
        "one_worker_effort": json.loads((folder / "alone/metrics.json").read_text())["effort"],
        "first_step_s": began_at - alone.began_at + first.stats.reset_s + float(first.inference_ms[0]) / 1000,
        "lerobot_eval_first_step_s": _figure("first step at", theirs["batch_1"].output) - theirs["batch_1"].began_at,
    }
