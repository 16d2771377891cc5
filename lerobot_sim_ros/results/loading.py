"""Reads a finished evaluation back from its folder, ours or lerobot-eval's."""

import json
import math
import os
import re
from dataclasses import replace
from pathlib import Path

from lerobot.utils.eval_stats import success_summary

from ..core.errors import UsageError
from ..core.records import EpisodeKey
from ..core.settings import Json
from .records import EpisodeResult, Results
from .summary import RESULT_FORMAT, latency_folder


def load_results(folder: str | os.PathLike[str]) -> Results:
    """The results in the `output_dir` of `eval`, `merge` or lerobot-eval. Its `eval_info.json` may be named instead."""
    path = Path(folder).expanduser().absolute()
    info = path / "eval_info.json" if path.is_dir() else path
    try:
        tasks, metrics = (_optional_json(info.with_name(name)) for name in ("task_descriptions.json", "metrics.json"))
        if (version := metrics.get("format_version", 0)) > RESULT_FORMAT:
            raise UsageError(f"{path} has format {version}, from a newer lerobot_sim_ros. Upgrade to read it.")
        if "settings" not in metrics:  # another program's file of that name
            metrics = {}
        latencies = [point["latency_ms"] for point in metrics.get("latency", ())]
        headline_ms = metrics.get("headline_latency_ms", latencies[0] if latencies else 0.0)
        results = _read(info, info.parent, headline_ms, tasks, metrics)
        if len(latencies) < 2:
            return results
        files = {ms: info.parent / latency_folder(ms) / "eval_info.json" for ms in latencies}
        each = {ms: _read(file, info.parent, ms, tasks, metrics) for ms, file in files.items() if file.is_file()}
        return replace(results, by_latency=each)
    except OSError as error:
        raise UsageError(f"Cannot read {info}: {error.strerror}. Has that run finished?") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UsageError(f"{info} is not an evaluation with per-episode results ({error!r})") from error


def _optional_json(path: Path) -> Json:
    return dict(json.loads(path.read_bytes())) if path.is_file() else {}


def _read(info: Path, folder: Path, latency_ms: float, tasks: Json, metrics: Json) -> Results:
    content = json.loads(info.read_bytes())
    episodes = [episode for task in content["per_task"] for episode in _episodes(task, folder, latency_ms, tasks)]
    if not episodes or any(episode.seed is None for episode in episodes):
        raise UsageError(f"{info} has no seeded episodes.")
    successes, overall = [episode.success for episode in episodes], content.get("overall", {})
    counted = success_summary(successes)
    return Results(
        folder=folder,
        pc_success=overall.get("pc_success", counted["pc_success"]),
        pc_success_ci95=tuple(counted["pc_success_ci95"]),
        n_success=counted["n_success"],
        n_episodes=counted["n_episodes"],
        avg_sum_reward=overall.get("avg_sum_reward", math.nan),
        avg_max_reward=overall.get("avg_max_reward", math.nan),
        latency_ms=latency_ms,
        caveats=tuple(metrics.get("caveats", ())),
        episodes=tuple(episodes),
        by_latency={},
        metrics=metrics,
    )


def _episodes(task: Json, folder: Path, latency_ms: float, instructions: Json) -> list[EpisodeResult]:
    suite, task_id = task["task_group"], task["task_id"]
    videos = {
        int(match[1]): folder.joinpath(*Path(name).parts[-3:])  # lerobot-eval and format 1 store whole paths
        for name in task["metrics"].get("video_paths", ())
        if (match := re.match(r"eval_episode_(\d+)", Path(name).name))
    }
    return [
        EpisodeResult(
            key=EpisodeKey(suite, task_id, stored["episode_ix"], stored["seed"], latency_ms),
            task=instructions.get(f"{suite}_{task_id}", ""),
            success=bool(stored["success"]),
            sum_reward=stored.get("sum_reward", math.nan),
            max_reward=stored.get("max_reward", math.nan),
            steps=stored.get("steps"),
            metrics=stored.get("metrics", {}),
            video=videos.get(stored["episode_ix"]),
        )
        for stored in task["metrics"]["per_episode"]
    ]
