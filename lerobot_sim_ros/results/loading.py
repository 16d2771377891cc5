"""Reads a finished evaluation from its output folder, which either this package or lerobot-eval wrote."""

import math
import os
import re
from dataclasses import replace
from pathlib import Path

from lerobot.utils.eval_stats import success_summary

from ..core.conditions import NOMINAL, canonical_condition
from ..core.episode.records import Cell, EpisodeKey
from ..core.errors import UsageError
from ..core.inference import SYNC, canonical_inference
from ..core.run.agent_spec import label_of
from ..core.run.provenance import Provenance
from ..core.settings import Json
from ..core.system.reading import read_json
from .cells import latency_folder
from .records import EpisodeResult, Results
from .summary import RESULT_FORMAT


def load_results(folder: str | os.PathLike[str]) -> Results:
    """Load the results of a finished evaluation.

    `folder` is the `output_dir` of `eval`, `merge` or lerobot-eval. It may also be the subfolder of one cell (a
    combination of agent, condition, inference type and latency), or the path of an `eval_info.json`.
    """
    path = Path(os.path.abspath(Path(folder).expanduser()))
    info = path / "eval_info.json" if path.is_dir() else path
    try:
        if root := run_folder_of(info.parent):
            metrics = _metrics(root)
            if own := [cell for cell in _cells(metrics) if root / cell["folder"] == info.parent]:
                return _read(info, root, own[0], metrics)
        root, metrics = info.parent, _metrics(info.parent)
        entries = _cells(metrics) or [{"agent": "", "condition": NOMINAL, "latency_ms": 0.0, "folder": "."}]
        files = [root / cell["folder"] / "eval_info.json" for cell in entries]
        first = _read(files[0] if len(entries) > 1 and files[0].is_file() else info, root, entries[0], metrics)
        rest = zip(files[1:], entries[1:], strict=True)
        others = [_read(file, root, entry, metrics) for file, entry in rest if file.is_file()]
        setup = first.agent, first.condition, first.inference
        sweep = [cell for cell in (first, *others) if (cell.agent, cell.condition, cell.inference) == setup]
        by_latency = {cell.latency_ms: cell for cell in sweep} if len(sweep) > 1 else {}
        return replace(first, folder=root, cells=(first, *others), by_latency=by_latency)
    except OSError as error:
        raise UsageError(f"Cannot read {info}: {error.strerror}. Has that run finished?") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UsageError(f"{info} is not an evaluation with per-episode results ({error!r})") from error


def run_folder_of(folder: Path) -> Path | None:
    """Return the evaluation's output folder if `folder` is its subfolder `cells/NAME` or `latency_*ms`, or else None.

    Only the names in the path are checked.
    """
    if folder.parent.name == "cells":
        return folder.parents[1]
    return folder.parent if folder.match("latency_*ms") else None


def _optional_json(path: Path) -> Json:
    return dict(read_json(path)) if path.is_file() else {}


def _metrics(folder: Path) -> Json:
    """Read the folder's `metrics.json`. Return an empty dict if it is missing or another program wrote it."""
    metrics = _optional_json(folder / "metrics.json")
    if (version := metrics.get("format_version", 0)) > RESULT_FORMAT:
        raise UsageError(f"{folder} has format {version}, from a newer lerobot_sim_ros. Upgrade to read it.")
    return metrics if "settings" in metrics else {}


def _cells(metrics: Json) -> list[Json]:
    """Return the `cells` list of `metrics.json`, which has an entry for each separately scored set of episodes.

    Files before format 3 have no such list. Those runs varied only the latency, so the list is built from the
    latencies.
    """
    if "cells" in metrics or not metrics:
        return list(metrics.get("cells", ()))
    checkpoint = Provenance.from_json(metrics["provenance"]).checkpoint or {}
    agent = label_of({"kind": metrics["settings"]["agent"]["kind"], **checkpoint})
    latencies = [point["latency_ms"] for point in metrics["latency"]]
    latencies.sort(key=lambda ms: ms != metrics.get("headline_latency_ms"))
    return [{"agent": agent, "condition": NOMINAL, "latency_ms": ms, "folder": latency_folder(ms)} for ms in latencies]


def _read(info: Path, folder: Path, entry: Json, metrics: Json) -> Results:
    """Build the `Results` of one combination of agent, condition, inference type and latency.

    `info` is the path of that combination's `eval_info.json`, and `entry` is its entry in `metrics.json`.
    """
    content, tasks = read_json(info), _optional_json(folder / "task_descriptions.json")
    name = entry["agent"] if "agents" in metrics.get("settings", ()) else ""
    inference = entry.get("inference", SYNC)
    cell = Cell(name, canonical_condition(entry["condition"]), entry["latency_ms"], canonical_inference(inference))
    episodes = [episode for task in content["per_task"] for episode in _episodes(task, folder, cell, tasks)]
    if not episodes or any(episode.seed is None for episode in episodes):
        raise UsageError(f"{info} has no seeded episodes. Expected at least one episode, and a seed for each.")
    successes, overall = [episode.success for episode in episodes], content.get("overall", {})
    counted = success_summary(successes)
    return Results(
        folder=info.parent,
        run_folder=folder,
        pc_success=overall.get("pc_success", counted["pc_success"]),
        pc_success_ci95=tuple((overall if "stopped_early" in overall else counted)["pc_success_ci95"]),
        n_success=counted["n_success"],
        n_episodes=counted["n_episodes"],
        avg_sum_reward=overall.get("avg_sum_reward", math.nan),
        avg_max_reward=overall.get("avg_max_reward", math.nan),
        latency_ms=cell.latency_ms,
        caveats=tuple(metrics.get("caveats", ())),
        episodes=tuple(episodes),
        by_latency={},
        metrics=metrics,
        agent=entry["agent"],
        condition=entry["condition"],
        inference=inference,
        held_share=entry.get("held_share"),
        chunk_jump=entry.get("chunk_jump"),
        step_change=entry.get("step_change"),
        training_step=entry.get("training_step"),
        stopped_early="stopped_early" in overall,
    )


def _episodes(task: Json, folder: Path, cell: Cell, instructions: Json) -> list[EpisodeResult]:
    suite, task_id = task["task_group"], task["task_id"]
    videos = {
        int(match[1]): folder.joinpath(*Path(name).parts[-3:])  # lerobot-eval and format 1 store full paths.
        for name in task["metrics"].get("video_paths", ())
        if (match := re.match(r"eval_episode_(\d+)", Path(name).name))
    }
    return [
        EpisodeResult(
            key=EpisodeKey(suite, task_id, stored["episode_ix"], stored["seed"]).in_cell(cell),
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
