"""Everything in an evaluation's folder that is derived from its journal, and the closing table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from ..core.allowances import ALLOWANCES
from ..core.conventions import latency_steps
from ..core.files import write_json, write_text
from ..core.header import Header
from ..core.privacy import without_paths
from ..core.records import Outcome, Rerun
from ..core.settings import Json
from .report import render_report
from .scores import Score, aggregate, eval_info, eval_seconds, grouped, success_of

RESULT_FORMAT = 2


def latency_folder(latency_ms: float) -> str:
    """Holds that latency's `eval_info.json`, in a run of several."""
    return f"latency_{latency_ms:g}ms"


class Summary:
    """The scores of a run, grouped and added up. `metrics` is the content of `metrics.json`."""

    def __init__(self, header: Header, scores: Sequence[Score], reruns: Sequence[Rerun]) -> None:
        self.header, self.scores = header, scores
        self._inference_ms = np.concatenate([score.inference_ms for score in scores])
        self.by_latency = grouped(self.scores, lambda key: key.latency_ms)
        # Pooling latencies would give a score that means nothing, so the headline is the first one's.
        self.headline = next(self.by_latency[ms] for ms in self.header.grid.latencies_ms if ms in self.by_latency)
        latency = self.headline[0].key.latency_ms
        self.condition = f" at {latency:g} ms" if any(self.header.grid.latencies_ms) else ""  # of the headline
        scored = {score.key for score in self.scores}
        self._reruns = [rerun for rerun in reruns if rerun.key in scored]
        self.metrics: Json = without_paths(self._metrics())
        # These hold ROS names, which only look like paths.
        doubts = Counter(doubt for score in scores for doubt in score.doubts)
        self.metrics["caveats"] += [f"In {count} episode(s): {doubt}" for doubt, count in doubts.items()]

    def write(self, folder: Path) -> None:
        """`eval_info.json` comes last, so a folder that has it has the rest too."""
        texts = {f"{score.key.suite}_{score.key.task_id}": score.task for score in self.scores}
        write_json(folder / "task_descriptions.json", texts)
        if len(self.by_latency) > 1:
            for latency, scores in self.by_latency.items():
                write_json(folder / latency_folder(latency) / "eval_info.json", eval_info(scores))
        write_text(folder / "report.html", render_report(self.metrics, self.scores, folder, self.condition))
        write_json(folder / "metrics.json", self.metrics)
        write_json(folder / "eval_info.json", eval_info(self.headline))

    def table(self) -> str:
        """For the terminal: a row for each task, the totals and the caveats."""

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
        if any(self.by_latency):
            for point in self.metrics["latency"]:
                effective = f"held for {point['effective_ms']:g} ms"
                rows.append(row(f"at {point['latency_ms']:g} ms", self.by_latency[point["latency_ms"]], effective))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:]), text]).rstrip()
            for name, *figures, text in rows
        ]
        if measured := self.metrics["policy_latency_ms"]:
            each = f", for a batch of {self.header.batch_size}" if self.header.batch_size > 1 else ""
            lines.append(f"\nPolicy latency: median {measured['median']:.1f} ms, p99 {measured['p99']:.1f} ms{each}")
        return "\n".join([*lines, *self.metrics["caveats"]])

    def _metrics(self) -> Json:
        header, description = self.header, self.header.description
        spent = {name: sum(getattr(s.stats, name) for s in self.scores) for name in asdict(self.scores[0].stats)}
        steps = sum(score.steps for score in self.scores)
        smoke = header.smoke or any(score.outcome is Outcome.CAPPED for score in self.scores)
        realtime = None
        caveats = []
        if smoke:
            caveats.append("Smoke run: episodes were cut short or this is a CI check. Do not quote its scores.")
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
            "effort": {"eval_s": eval_seconds(self.scores), "steps": steps, **spent},
            "shard": list(header.shard),
            "settings": header.identity(),
            "provenance": header.provenance,
        }

    def _doubts(self) -> list[str]:
        provenance = self.header.provenance
        doubts = [f"Run with --allow={name}: {ALLOWANCES[name]}." for name in provenance.get("allowed", ())]
        if len(renderers := provenance.get("renderers", ())) > 1:
            doubts.append(f"Several renderers drew the frames, and their pixels may differ: {'; '.join(renderers)}.")
        if count := provenance.get("episodes_with_unchecked_base"):
            doubts.append(f"{count} episode(s) are from a release that did not check the adapter's base model.")
        if count := sum(bool(score.blow_up) for score in self.scores):
            doubts.append(f"The agent's actions made the physics blow up in {count} episode(s), which ended there.")
        if count := len({rerun.key for rerun in self._reruns}):
            doubts.append(f"{count} episode(s) ran again after an error. The report and metrics.json say why.")
        return doubts
