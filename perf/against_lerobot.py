"""Times the complete `eval` command against `lerobot-eval` at its fastest settings.

Both run the same checkpoint on the same episodes with the same step limit, one after the other.
"""

import json
import math
import re
import statistics
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from lerobot_sim_ros.core.system.host import usable_cores

from .commands import OURS, Timed, timed

TRIAL_STEPS = 4


@dataclass(frozen=True)
class Row:
    benchmark: str
    kind: str
    chunk: int
    episodes: int
    steps: int
    target: float | None
    batch_size: int = 1  # The batch size of our `eval`.
    options: dict[str, Any] = field(default_factory=dict)  # Overrides of the policy's default config.


ENVS = {
    "pusht": [],
    "metaworld": ["--env.task=pick-place-v3"],
    "aloha": ["--env.task=AlohaTransferCube-v0"],
    "libero": ["--env.task=libero_spatial", "--env.task_ids=[0]"],
}
ROWS = {
    "pusht_diffusion": Row("pusht", "diffusion", 32, 16, 300, 1, 16, {"num_inference_steps": 10}),
    "pusht_act": Row("pusht", "act", 1, 32, 300, 1, 32),
    "metaworld": Row("metaworld", "act", 50, 20, 500, 12),
    "aloha": Row("aloha", "act", 100, 10, 400, 20),
    "libero": Row("libero", "act", 10, 20, 100, 5),
    "libero_smolvla": Row("libero", "smolvla", 10, 2, 100, None),
}


@dataclass(frozen=True)
class Setting:
    """Holds the batch size and the vector env mode of one lerobot-eval run."""

    batch_size: int
    is_async: bool

    def __str__(self) -> str:
        return f"{self.batch_size} {'async' if self.is_async else 'sync'}"


def _settings(row: Row) -> list[Setting]:
    """Return the lerobot-eval settings that are worth trying for this workload.

    Async batches stay near the number of cores, because each async env is a process that imports torch, and rendering
    on a CPU gains nothing from more processes.
    """
    cores = usable_cores()
    few = {min(size, row.episodes) for size in (cores, 2 * cores)}
    sync = {row.episodes // 4, row.episodes // 2, row.episodes} if row.benchmark == "pusht" else {1, min(few)}
    return [*(Setting(size, False) for size in sorted(sync - {0})), *(Setting(size, True) for size in sorted(few))]


def _peer(flags: list[str], setting: Setting, episodes: int, steps: int, folder: Path) -> Timed:
    flags = [*flags, f"--eval.batch_size={setting.batch_size}", f"--eval.use_async_envs={json.dumps(setting.is_async)}"]
    flags += [f"--eval.n_episodes={episodes}", f"--eval.max_episode_steps={steps}", f"--output_dir={folder}"]
    return timed([sys.executable, "-m", "perf.peer", *flags])


def _forecast(row: Row, setting: Setting, trial: Timed) -> float:
    """Estimate the seconds that lerobot-eval needs for the complete workload, from a trial of two short batches.

    The first batch includes the start-up and the warm-up, so the cost of a batch is taken from the second.
    """
    calls = _figure("calls", trial)
    (_, reset_began, reset_ended), *steps = calls[1 + TRIAL_STEPS :]
    step_s = statistics.mean(ended - began for _, began, ended in steps)
    inference_s = steps[0][1] - reset_ended
    batch_s = reset_ended - reset_began + row.steps * step_s + math.ceil(row.steps / row.chunk) * inference_s
    return float(calls[0][2] - trial.began_at + math.ceil(row.episodes / setting.batch_size) * batch_s)


def _figure(name: str, run: Timed) -> Any:
    return json.loads(re.findall(rf"^{name} (.+)$", run.output, re.MULTILINE)[-1])


def _scores(folder: Path) -> list[tuple[Any, ...]]:
    tasks = json.loads((folder / "eval_info.json").read_text())["per_task"]
    entries = [entry for task in tasks for entry in task["metrics"]["per_episode"]]
    return [(entry["seed"], entry["success"], entry["sum_reward"], entry["max_reward"]) for entry in entries]


def measure(name: str, folder: Path, episodes: int | None, cap: int | None, device: str) -> dict[str, Any]:
    from .checkpoints import save_checkpoint

    row = replace(ROWS[name], episodes=episodes or ROWS[name].episodes, steps=cap or ROWS[name].steps)
    policy = save_checkpoint(
        folder / "policy", row.benchmark, row.kind, small=False, n_action_steps=row.chunk, **row.options
    )
    flags = [
        f"--env.type={row.benchmark}",
        *ENVS[row.benchmark],
        f"--policy.path={policy}",
        f"--policy.device={device}",
    ]
    forecasts = {
        setting: _forecast(
            row, setting, _peer(flags, setting, 2 * setting.batch_size, TRIAL_STEPS, folder / str(setting))
        )
        for setting in _settings(row)
    }
    best = min(forecasts, key=forecasts.__getitem__)
    theirs = _peer(flags, best, row.episodes, row.steps, folder / "theirs")
    flags += [f"--eval.n_episodes={row.episodes}", f"--eval.max_episode_steps={row.steps}"]
    ours = timed(
        [
            OURS,
            "eval",
            *flags,
            f"--eval.batch_size={row.batch_size * (device == 'cpu')}",
            f"--output_dir={folder / 'ours'}",
        ]
    )
    floor = _figure("floor", timed([sys.executable, "-m", "perf.floor", *flags, f"--eval.batch_size={row.batch_size}"]))
    metrics = json.loads((folder / "ours/metrics.json").read_text())
    batch_size, effort = metrics["provenance"]["batch_size"], metrics["effort"]
    scores_equal = _scores(folder / "ours") == _scores(folder / "theirs")
    if not scores_equal and (batch_size, row.kind, device) == (best.batch_size, "act", "cpu"):
        raise SystemExit(f"{name}: our scores are not lerobot-eval's")
    return {
        "episodes": row.episodes,
        "steps": effort["steps"],
        "lerobot_eval_forecasts_s": {str(setting): seconds for setting, seconds in forecasts.items()},
        "lerobot_eval": str(best),
        "lerobot_eval_s": theirs.seconds,
        "lerobot_eval_start_up_s": _figure("calls", theirs)[0][2] - theirs.began_at,
        "batch_size": batch_size,
        "ours_s": ours.seconds,
        "speed_up": theirs.seconds / ours.seconds,
        "target": row.target,
        "scores_equal": scores_equal,
        "effort": effort,
        "floor": floor,
        "over_floor_in_turn": effort["eval_s"] / floor["wall_s"],
        "over_floor_on_all_cores": effort["eval_s"] / (floor["cpu_s"] / usable_cores()),
    }
