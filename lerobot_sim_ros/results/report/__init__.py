"""Renders `report.html`, a single self-contained page with an evaluation's results."""

import base64
import hashlib
import json
import math
from collections.abc import Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path

import jinja2

from ...core.episode.records import EpisodeKey
from ...core.run.header import Header
from ...core.settings import Json
from .. import axes
from ..cells import CellScores, has_timing
from ..contrasts import Contrasts
from ..scores import Score, aggregate, grouped
from ..statistics.sequential import ALPHA
from . import charts, terms
from .command import video_command

EMBEDDED_VIDEO_BYTES = 50_000_000  # Videos beyond this total size are linked instead of embedded.
MOST_FRAMES, MOST_FRAMES_OF_A_CELL = 120, 12


def frames_per_cell(cells: int) -> int:
    """Return how many failed episodes of each cell get their last frame shown in the report.

    A cell is one combination of agent, condition, inference type and latency. `cells` is their number in the run.
    """
    return min(MOST_FRAMES_OF_A_CELL, math.ceil(MOST_FRAMES / cells))


def render_report(metrics: Json, header: Header, cells: Sequence[CellScores], folder: Path, qualifier: str) -> str:
    """Return the HTML of an evaluation's report.

    `qualifier` follows the headline score and says under which settings that score was measured, as in " at 100 ms".
    """
    here, scores = Path(__file__).parent, [score for cell in cells for score in cell.scores]
    script = "\n".join((here / name).read_text(encoding="utf-8") for name in ("page.js", "navigation.js"))
    contrasts = Contrasts(cells)
    sweeps: dict[str, list[CellScores]] = {}
    for cell in sorted(cells, key=lambda cell: cell.agent != metrics["best_agent"]):
        inference = f", {cell.inference}" if len(header.grid.inferences) > 1 else ""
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
        headline=_headline(metrics, cells, qualifier),
        cells=cells,
        contrasts=contrasts,
        regressions=contrasts.regressions(),
        axes=axes,
        alpha=ALPHA,
        terms=terms,
        numbers={score.key: number for number, score in enumerate(scores)},
        places={(x.agent, x.condition, x.inference, x.cell.latency_ms): number for number, x in enumerate(cells)},
        has_timing=has_timing(cells),
        sweeps=sweeps,
        reruns=[(EpisodeKey(**rerun["key"]), rerun["reason"]) for rerun in metrics["reruns"]],
        frames=_frames(cells),
        videos=_videos(scores, folder),
        scores=scores,
        details=[(_details(score), charts.sparkline(score.rewards), score.outcome) for score in scores],
        times=_times(metrics["effort"]),
        provenance=dict(_flatten({**metrics["provenance"], **metrics["settings"]})),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        charts=charts,
        aggregate=aggregate,
        by_suite=lambda members: grouped(members, lambda key: key.suite),
        by_task=lambda members: grouped(members, lambda key: key.task),
        video_command=lambda key: video_command(key, header),
        highest_reward=_highest_reward,
    )


def _headline(metrics: Json, cells: Sequence[CellScores], qualifier: str) -> str:
    """Return the report's headline, which gives the best agent's success rate if there are several agents.

    Otherwise it gives the success rate under the run's first condition, inference type and latency.
    """
    names = axes.AGENT.labels(cells)
    if len(names) == 1 or not metrics["best_agent"]:
        return f"{cells[0].total['pc_success']:.1f}% success{qualifier}"
    leading = axes.leaders(cells)
    best, tied = leading[0], {cell.agent for cell in leading}
    rate, where = f"{best.total['pc_success']:.1f}%", axes.Scope(cells).of(best, without=axes.AGENT)
    if len(tied) == len(names):
        headline = f"{rate} for each of {len(names)} agents{where}, a tie"
    else:
        winners = axes.listed([name for name in names if name in tied], most=3)
        rank = "tied for the highest" if len(tied) > 1 else "the highest"
        headline = f"{rate} for {winners}{where}, {rank} of {len(names)} agents"
    return f"{headline} (stopped early)" if best.stopped_early else headline


def _highest_reward(score: Score) -> str:
    return f"{score.max_reward:.3g} at step {int(score.rewards.argmax()) + 1} of {score.steps}"


def _details(score: Score) -> str:
    """Return the text of an episode's detail panel: its rewards, metrics and caveats."""
    facts = [f"Total reward {score.sum_reward:.2f}", f"highest reward {_highest_reward(score)}"]
    facts += [f"{name} {value:g}" for name, value in score.metrics.items()]
    return " ".join([", ".join(facts) + ".", *filter(None, [score.blow_up]), *score.caveats])


def _frames(cells: Sequence[CellScores]) -> dict[EpisodeKey, str]:
    """Choose the failed episodes whose last frame the report shows, and return each frame as a data URL.

    Each combination of agent, condition, inference type and latency gets one frame before any gets two.
    """
    each = [[score for score in cell.scores if score.last_frame][: frames_per_cell(len(cells))] for cell in cells]
    shown = islice(filter(None, chain.from_iterable(zip_longest(*each))), MOST_FRAMES)
    return {score.key: _embedded("image/jpeg", score.last_frame) for score in shown}


def _videos(scores: Sequence[Score], folder: Path) -> dict[EpisodeKey, str]:
    """Return each video as a data URL. Videos beyond the size budget get an empty string, and are only linked."""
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
