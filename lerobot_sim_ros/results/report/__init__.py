"""`report.html`: one file that needs nothing else."""

import base64
import hashlib
import json
import math
import shlex
from collections.abc import Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path

import jinja2

from ...core.inference import SYNC
from ...core.records import EpisodeKey
from ...core.settings import Json
from ..cells import CellScores, has_timing
from ..scores import Score, aggregate, grouped
from . import charts

EMBEDDED_VIDEO_BYTES = 50_000_000  # videos past this total are linked
MOST_FRAMES, MOST_FRAMES_OF_A_CELL = 120, 12


def frames_of_a_cell(cells: int) -> int:
    """How many of its failures are shown with their last frame, in a run of this many cells."""
    return min(MOST_FRAMES_OF_A_CELL, math.ceil(MOST_FRAMES / cells))


def render_report(metrics: Json, cells: Sequence[CellScores], folder: Path, qualifier: str) -> str:
    """`qualifier` follows the headline score, and names its cell."""
    here, scores = Path(__file__).parent, [score for cell in cells for score in cell.scores]
    script = (here / "page.js").read_text(encoding="utf-8")
    sweeps: dict[str, list[CellScores]] = {}
    for cell in sorted(cells, key=lambda cell: cell.agent != metrics["best_agent"]):
        inference = f", {cell.inference}" if len(metrics["settings"]["inferences"]) > 1 else ""
        sweeps.setdefault(f"{cell.agent}, {cell.condition}{inference}", []).append(cell)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(here),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html.j2").render(
        metrics=metrics,
        qualifier=qualifier,
        cells=cells,
        numbers={score.key: number for number, score in enumerate(scores)},
        places={(x.agent, x.condition, x.inference, x.cell.latency_ms): number for number, x in enumerate(cells)},
        has_timing=has_timing(cells),
        sweeps=sweeps,
        reruns=[(EpisodeKey(**rerun["key"]), rerun["reason"]) for rerun in metrics["reruns"]],
        frames=_frames(cells),
        videos=_videos(scores, folder),
        scores=scores,
        details=[(_details(score), charts.sparkline(score.rewards)) for score in scores],
        times=_times(metrics["effort"]),
        provenance=dict(_flatten({**metrics["provenance"], **metrics["settings"]})),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        charts=charts,
        aggregate=aggregate,
        by_suite=lambda members: grouped(members, lambda key: key.suite),
        by_task=lambda members: grouped(members, lambda key: key.task),
        film_command=lambda key: _film_command(key, metrics),
        furthest=_furthest,
    )


def _film_command(key: EpisodeKey, metrics: Json) -> str:
    """For any episode of the key's task and cell, once `--episodes` is added."""
    settings, words = metrics["settings"], [f"--task={key.suite}/{key.task_id}"]
    if key.agent:
        words.append(f"--agent={key.agent}")
    if len(settings["conditions"]) > 1:
        words.append(f"--condition={key.condition or 'nominal'}")
    if len(settings["inferences"]) > 1:
        words.append(f"--inference={key.inference or SYNC}")
    if len(settings["latencies_ms"]) > 1:
        words.append(f"--latency_ms={key.latency_ms!r}".removesuffix(".0"))
    env = metrics["provenance"].get("replay_flags", [])
    return shlex.join(["lerobot-sim-ros", "replay", "bag", *words, *env, "--video=videos"])


def _furthest(score: Score) -> str:
    return f"{score.max_reward:.3g} at step {int(score.rewards.argmax()) + 1} of {score.steps}"


def _details(score: Score) -> str:
    facts = [f"Ended as {score.outcome}", f"reward {score.sum_reward:.2f} in all", f"furthest {_furthest(score)}"]
    facts += [f"{name} {value:g}" for name, value in score.metrics.items()]
    return " ".join([", ".join(facts) + ".", *filter(None, [score.blow_up]), *score.caveats])


def _frames(cells: Sequence[CellScores]) -> dict[EpisodeKey, str]:
    """Cells take turns, so that each has a frame before any has two."""
    each = [[score for score in cell.scores if score.last_frame][: frames_of_a_cell(len(cells))] for cell in cells]
    shown = islice(filter(None, chain.from_iterable(zip_longest(*each))), MOST_FRAMES)
    return {score.key: _embedded("image/jpeg", score.last_frame) for score in shown}


def _videos(scores: Sequence[Score], folder: Path) -> dict[EpisodeKey, str]:
    """Empty for a video that is only linked."""
    videos, budget = {}, EMBEDDED_VIDEO_BYTES
    for score in scores:
        if score.video:
            path = folder / score.video
            budget -= path.stat().st_size
            videos[score.key] = _embedded("video/mp4", path.read_bytes()) if budget >= 0 else ""
    return videos


def _embedded(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _times(effort: Json) -> dict[str, float]:
    times = {"Physics and rendering": effort["step_s"], "Waiting for the agent": effort["agent_s"]}
    times["Building and resetting"] = effort["reset_s"]
    return {**times, "Messages, pacing and recorders": max(0.0, effort["wall_s"] - sum(times.values()))}


def _flatten(tree: Json, prefix: str = "") -> list[tuple[str, str]]:
    rows = []
    for name, value in tree.items():
        if isinstance(value, dict) and value:
            rows += _flatten(value, f"{prefix}{name}.")
        else:
            rows.append((prefix + name, value if isinstance(value, str) else json.dumps(value)))
    return rows
