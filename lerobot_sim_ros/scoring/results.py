"""Everything in an evaluation's folder that is derived from its journal, and the closing table."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ..allowances import ALLOWANCES
from ..conventions import latency_steps
from ..files import write_json, write_text
from ..privacy import without_paths
from ..records import EpisodeKey, Outcome, no_floats
from .folder import refuse_foreign_results
from .journal import Journal
from .report import render_report
from .reruns import read_reruns
from .scores import Score, aggregate, eval_info, grouped, success_of

RESULT_FORMAT = 2


class Results:
    def __init__(self, journal: Journal, videos: Mapping[EpisodeKey, Path]) -> None:
        self.header, self.folder, self._elapsed_s = journal.header, journal.path.parent, journal.elapsed_s
        self.scores: list[Score] = []
        inferences = [no_floats()]
        for episode in journal.episodes():
            video = videos[episode.key].relative_to(self.folder).as_posix() if episode.key in videos else None
            self.scores.append(Score.of(episode, video))
            inferences.append(episode.inference_ms)
        self._inference_ms = np.concatenate(inferences)
        self.by_latency = grouped(self.scores, lambda key: key.latency_ms)
        # Pooling latencies would give a score that means nothing, so the headline is the first one's.
        self.headline = next(self.by_latency[ms] for ms in self.header.protocol.latencies_ms if ms in self.by_latency)
        latency = self.headline[0].key.latency_ms
        self.condition = f" at {latency:g} ms" if any(self.header.protocol.latencies_ms) else ""  # of the headline
        scored = {score.key for score in self.scores}
        self._reruns = [rerun for rerun in read_reruns(self.folder) if rerun.key in scored]
        self.metrics: dict[str, Any] = without_paths(self._metrics())

    def _eval_s(self, scores: Sequence[Score]) -> float:
        return sum(self._elapsed_s[score.key] for score in scores)

    def write(self) -> None:
        refuse_foreign_results(self.folder)
        texts = {f"{score.key.suite}_{score.key.task_id}": score.task for score in self.scores}
        write_json(self.folder / "task_descriptions.json", texts)
        if len(self.by_latency) > 1:
            for latency, scores in self.by_latency.items():
                info = eval_info(scores, self._eval_s(scores))
                write_json(self.folder / f"latency_{latency:g}ms/eval_info.json", info)
        write_text(self.folder / "report.html", render_report(self.metrics, self.scores, self.folder, self.condition))
        write_json(self.folder / "metrics.json", self.metrics)
        write_json(self.folder / "eval_info.json", eval_info(self.headline, self._eval_s(self.headline)))

    def table(self) -> str:
        def row(name: str, scores: Sequence[Score], text: str = "") -> tuple[str, ...]:
            total = aggregate(scores)
            low, high = total["pc_success_ci95"]
            counts = f"{total['n_success']}/{total['n_episodes']}"
            figures = f"{total['pc_success']:.1f}%", f"{low:.1f} to {high:.1f}", f"{total['avg_sum_reward']:.2f}"
            return name, counts, *figures, " ".join(text.split())[:60]

        rows: list[tuple[str, ...]] = [(self.condition.strip(), "successes", "rate", "95% interval", "mean reward", "")]
        for suite, members in grouped(self.headline, lambda key: key.suite).items():
            tasks = grouped(members, lambda key: key.task_id)
            rows += [row(f"{suite}/{task_id}", scores, scores[0].task) for task_id, scores in tasks.items()]
            if len(tasks) > 1:
                rows.append(row(suite, members))
        rows.append(row(f"overall{self.condition}", self.headline))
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
        caveats += self._doubts()
        median, p99 = np.percentile(self._inference_ms, [50, 99]).tolist() if self._inference_ms.size else (0, 0)
        return {
            "format_version": RESULT_FORMAT,
            "benchmark": description.benchmark,
            "smoke": smoke,
            "privileged": description.privileged,
            "comparable_with_lockstep": realtime is None,
            "caveats": caveats,
            "headline_latency_ms": self.headline[0].key.latency_ms,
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
            "reruns": [asdict(rerun) for rerun in self._reruns],
            "unstable": [{"key": asdict(s.key), "reason": s.blow_up} for s in self.scores if s.blow_up],
            "effort": {"eval_s": self._eval_s(self.scores), "steps": steps, **spent},
            "shard": list(header.shard),
            "settings": header.identity(),
            "provenance": header.provenance,
        }

    def _doubts(self) -> list[str]:
        provenance = self.header.provenance
        doubts = [f"Run with --allow={name}: {ALLOWANCES[name]}." for name in provenance.get("allowed", ())]
        if count := provenance.get("episodes_with_unchecked_base"):
            doubts.append(f"{count} episode(s) are from a release that did not check the adapter's base model.")
        if count := sum(bool(score.blow_up) for score in self.scores):
            doubts.append(f"The agent's actions made the physics blow up in {count} episode(s), which ended there.")
        if count := len({rerun.key for rerun in self._reruns}):
            doubts.append(f"{count} episode(s) ran again after an error. The report and metrics.json say why.")
        return doubts
