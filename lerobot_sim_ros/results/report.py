"""`report.html`: one file that needs nothing else."""

import base64
import json
import shlex
from collections.abc import Sequence
from pathlib import Path

import jinja2

from ..core.records import EpisodeKey
from ..core.settings import Json
from .scores import Score, aggregate, grouped

EMBEDDED_VIDEO_BYTES = 50_000_000  # videos past this total are linked


def render_report(metrics: Json, scores: Sequence[Score], folder: Path, condition: str) -> str:
    """`condition` follows the headline score, and names its latency."""
    env = metrics["provenance"].get("replay_flags", [])

    def film_command(score: Score) -> str:
        key = score.key
        selection = [f"--task={key.suite}/{key.task_id}", f"--episodes={key.episode_index}"]
        latency = [f"--latency_ms={key.latency_ms:g}"] if len(metrics["latency"]) > 1 else []
        return shlex.join(["lerobot-sim-ros", "replay", "bag", *selection, *latency, *env, "--video=videos"])

    videos, budget = {}, EMBEDDED_VIDEO_BYTES
    for score in scores:
        if score.video:
            path = folder / score.video
            budget -= path.stat().st_size
            embedded = budget >= 0 and f"data:video/mp4;base64,{base64.b64encode(path.read_bytes()).decode()}"
            videos[score.key] = embedded or score.video

    effort = metrics["effort"]
    times = {"Physics and rendering": effort["step_s"], "Waiting for the agent": effort["agent_s"]}
    times["Building and resetting"] = effort["reset_s"]
    times["Messages, pacing and recorders"] = max(0.0, effort["wall_s"] - sum(times.values()))
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html.j2").render(
        metrics=metrics,
        condition=condition,
        reruns=[(EpisodeKey(**rerun["key"]), rerun["reason"]) for rerun in metrics["reruns"]],
        latencies={
            latency: {
                suite: grouped(members, lambda key: key.task_id)
                for suite, members in grouped(group, lambda key: key.suite).items()
            }
            for latency, group in grouped(scores, lambda key: key.latency_ms).items()
        },
        scores=scores,
        aggregate=aggregate,
        film_command=film_command,
        videos=videos,
        times=times,
        provenance=dict(_flatten({**metrics["provenance"], **metrics["settings"]})),
    )


def _flatten(tree: Json, prefix: str = "") -> list[tuple[str, str]]:
    rows = []
    for name, value in tree.items():
        if isinstance(value, dict) and value:
            rows += _flatten(value, f"{prefix}{name}.")
        else:
            rows.append((prefix + name, value if isinstance(value, str) else json.dumps(value)))
    return rows
