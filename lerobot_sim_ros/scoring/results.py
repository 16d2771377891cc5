"""Everything in an evaluation's folder that is derived from its journal, and the closing table."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ..conventions import latency_steps
from ..files import write_json, write_text
from ..records import EpisodeKey, Outcome, no_floats
from .journal import Journal
from .report import render_report
from .scores import Score, aggregate, eval_info, grouped, success_of

RESULT_FORMAT = 1


class Results:
    def __init__(self, journal: Journal, videos: Mapping[EpisodeKey, Path], eval_s: float) -> None:
        self.header, self.folder, self._eval_s = journal.header, journal.path.parent, eval_s
        self.scores: list[Score] = []
        inferences = [no_floats()]
        for episode in journal.episodes():
            self.scores.append(Score.of(episode, str(videos[episode.key]) if episode.key in videos else None))
            inferences.append(episode.inference_ms)
        self._inference_ms = np.concatenate(inferences)
        self.by_latency = grouped(self.scores, lambda key: key.latency_ms)
        # Pooling latencies would give a score that means nothing, so the headline is the first one's.
        self.headline = next(self.by_latency[ms] for ms in self.header.protocol.latencies_ms if ms in self.by_latency)
        self.metrics = self._metrics()

    def write(self) -> None:
        texts = {f"{score.key.suite}_{score.key.task_id}": score.task for score in self.scores}
        write_json(self.folder / "task_descriptions.json", texts)
        if len(self.by_latency) > 1:
            for latency, scores in self.by_latency.items():
                write_json(self.folder / f"latency_{latency:g}ms/eval_info.json", eval_info(scores, self._eval_s))
        write_text(self.folder / "report.html", render_report(self.metrics, self.scores, self.folder))
        write_json(self.folder / "metrics.json", self.metrics)
        write_json(self.folder / "eval_info.json", eval_info(self.headline, self._eval_s))

    def table(self) -> str:
        def row(name: str, scores: Sequence[Score], text: str = "") -> tuple[str, ...]:
            total = aggregate(scores)
            low, high = total["pc_success_ci95"]
            counts = f"{total['n_success']}/{total['n_episodes']}"
            figures = f"{total['pc_success']:.1f}%", f"{low:.1f} to {high:.1f}", f"{total['avg_sum_reward']:.2f}"
            return name, counts, *figures, " ".join(text.split())[:60]

        rows: list[tuple[str, ...]] = [("", "successes", "rate", "95% interval", "mean reward", "")]
        for suite, members in grouped(self.headline, lambda key: key.suite).items():
            tasks = grouped(members, lambda key: key.task_id)
            rows += [row(f"{suite}/{task_id}", scores, scores[0].task) for task_id, scores in tasks.items()]
            if len(tasks) > 1:
                rows.append(row(suite, members))
        rows.append(row("overall", self.headline))
        for point in self.metrics["latency"] if any(self.by_latency) else ():
            effective = f"held for {point['effective_ms']:g} ms"
            rows.append(row(f"at {point['latency_ms']:g} ms", self.by_latency[point["latency_ms"]], effective))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:]), text]).rstrip()
            for name, *figures, text in rows
        ]
        if measured := self.metrics["policy_latency_ms"]:
            lines.append(f"\nPolicy latency: median {measured['median']:.1f} ms, p99 {measured['p99']:.1f} ms")
        return "\n".join([*lines, *self.metrics["caveats"]])

    def _metrics(self) -> dict[str, Any]:
        header, description = self.header, self.header.description
        spent = {name: sum(getattr(s.effort, name) for s in self.scores) for name in asdict(self.scores[0].effort)}
        steps = sum(score.steps for score in self.scores)
        smoke = header.smoke or any(score.outcome is Outcome.CAPPED for score in self.scores)
        realtime = None
        caveats = ["Smoke run: episodes were cut short or this is a CI check. Do not quote its scores."] * smoke
        if description.mode == "realtime":
            factor = steps / description.fps / (spent["wall_s"] - spent["reset_s"])
            realtime = {"real_time_factor": factor, "held_share": spent["held_steps"] / steps}
            caveats.append(
                f"Real time: factor {factor:.3f}, {realtime['held_share']:.1%} of steps held. "
                "Not comparable with lockstep scores."
            )
        if description.privileged:
            caveats.append("The agent read the simulator's privileged state.")
        if header.shard[1] > 1:
            caveats.append(f"Shard {header.shard[0]}/{header.shard[1]} only. Merge the shards for the whole score.")
        median, p99 = np.percentile(self._inference_ms, [50, 99]).tolist() if self._inference_ms.size else (0, 0)
        return {
            "format_version": RESULT_FORMAT,
            "benchmark": description.benchmark,
            "smoke": smoke,
            "privileged": description.privileged,
            "comparable_with_lockstep": realtime is None,
            "caveats": caveats,
            "overall": aggregate(self.headline),
            "per_group": {suite: aggregate(s) for suite, s in grouped(self.headline, lambda key: key.suite).items()},
            "latency": [
                {
                    "latency_ms": latency,
                    "effective_ms": latency_steps(latency, description.fps) * 1000 / description.fps,
                    **success_of(scores),
                }
                for latency, scores in self.by_latency.items()
            ],
            "policy_latency_ms": {"median": median, "p99": p99} if self._inference_ms.size else None,
            "realtime": realtime,
            "effort": {"eval_s": self._eval_s, "steps": steps, **spent},
            "shard": list(header.shard),
            "settings": header.identity(),
            "provenance": header.provenance,
        }
