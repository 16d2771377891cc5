"""Derives an evaluation's result files and its terminal summary from the scores of its episodes."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from ..core.conditions import NOMINAL, levels_of
from ..core.draws import push_step
from ..core.episode.caveats import MAY_NOT_REPEAT, PACED
from ..core.episode.records import Outcome, Rerun
from ..core.run.allowances import ALLOWANCES
from ..core.run.header import Header
from ..core.run.identity import unchecked_caveats
from ..core.settings import Json
from ..core.system.files import CSV, cell_files, write_json, write_text
from ..core.system.privacy import without_paths
from ..core.system.reading import read_json
from .axes import leaders
from .cells import CellScores, cells_of
from .findings import findings
from .report import render_report
from .scores import Score, aggregate, eval_info, eval_seconds, grouped, success_of
from .spreadsheet import episodes_csv
from .statistics.sequential import ALPHA
from .statistics.stopping import EarlyStopping
from .table import cell_table, task_table

RESULT_FORMAT = 5


class Summary:
    """Groups and aggregates the episode scores of a run. `metrics` holds the content of `metrics.json`."""

    def __init__(self, header: Header, scores: Sequence[Score], reruns: Sequence[Rerun]) -> None:
        stopping_rule, grid = EarlyStopping(header), header.grid
        counted = stopping_rule.advance({score.key: score.success for score in scores})
        self.header, self.drops = header, stopping_rule.drops
        self.scores = [
            replace(score, stopped_early=counted[score.key.agent] < grid.n_episodes)
            for score in scores
            if score.key.episode_index < counted[score.key.agent]
        ]
        self._inference_ms = np.concatenate([score.inference_ms for score in self.scores])
        # Pooling different agents or conditions would be meaningless, so the headline uses only the first combination.
        self.cells = cells_of(header, self.scores)
        scored = {score.key for score in self.scores}
        self._reruns = [rerun for rerun in reruns if rerun.key in scored]
        self.metrics: Json = without_paths(self._metrics())
        # These entries bypass `without_paths`, because names of agents and topics can look like paths.
        self.metrics |= self._cell_metrics()
        caveats = Counter(caveat for score in self.scores for caveat in score.caveats)
        self.metrics["caveats"] += [f"In {count} episode(s): {caveat}" for caveat, count in caveats.items()]

    def qualifier(self, cell: CellScores) -> str:
        """Return the phrase that follows a score to say where it was measured, such as " under camera:2 at 100 ms"."""
        grid = self.header.grid
        agent = f" for {cell.agent}" if cell.cell.agent else ""
        condition = f" under {cell.condition}" if grid.conditions != [NOMINAL] else ""
        inference = f" with {cell.inference} inference" if grid.has_async_inference else ""
        return agent + condition + inference + (f" at {cell.cell.latency_ms:g} ms" if any(grid.latencies_ms) else "")

    def write(self, folder: Path) -> None:
        """Write all result files into the folder.

        `eval_info.json` is written last, so a folder that has it has the other files too.
        """
        texts = {f"{score.key.suite}_{score.key.task_id}": score.task for score in self.scores}
        write_json(folder / "task_descriptions.json", texts)
        self._remove_renamed_cells(folder)
        for cell in self.cells:
            if cell.folder != ".":
                write_json(folder / cell.folder / "eval_info.json", eval_info(cell.scores))
        write_text(folder / CSV, episodes_csv(self.header.description.benchmark, self.cells))
        page = render_report(self.metrics, self.header, self.cells, folder, self.qualifier(self.cells[0]))
        write_text(folder / "report.html", page)
        write_json(folder / "metrics.json", self.metrics)
        write_json(folder / "eval_info.json", eval_info(self.cells[0].scores))

    def table(self) -> str:
        """Return the text that ends a run in the terminal: the table of scores, the findings and the caveats."""
        if self.header.grid.varies_only_latency:
            lines = [task_table(self.cells, self.qualifier(self.cells[0]))]
        else:
            lines = [cell_table(self.cells)]
        if measured := self.metrics["policy_latency_ms"]:
            each = f", for a batch of {self.header.batch_size}" if self.header.batch_size > 1 else ""
            lines.append(f"\nPolicy latency: median {measured['median']:.1f} ms, p99 {measured['p99']:.1f} ms{each}")
        if (measured_ms := self.header.provenance.measured_latency_ms) is not None:
            lines.append(f"The latency of {measured_ms:g} ms was measured before the first episode.")
        return "\n".join([*lines, *self.metrics["findings"], *self.metrics["caveats"]])

    def _remove_renamed_cells(self, folder: Path) -> None:
        """Delete the result subfolders that an earlier run wrote under names that are no longer used.

        The names can change when a resume adds agents, conditions, inference types or latencies. Only subfolders listed
        in the previous `metrics.json` are deleted, because no others are known to belong to this run.
        """
        try:
            earlier = read_json(folder / "metrics.json").get("cells", ())
        except (FileNotFoundError, ValueError):  # A damaged metrics.json is simply overwritten.
            return
        listed = {cell["folder"] for cell in earlier} - {cell.folder for cell in self.cells}
        for path in cell_files(folder):
            if path.parent.relative_to(folder).as_posix() in listed:
                path.unlink()
                with suppress(OSError):  # The folder stays if the user has put files in it.
                    path.parent.rmdir()

    def _cell_metrics(self) -> Json:
        """Return the entries `cells`, `findings`, `best_agent` and `stop_early` of `metrics.json`."""
        cells, drops, is_complete = self.cells, self.drops, self.header.shard[1] == 1
        best = leaders(cells)[0] if is_complete and cells[0].cell.agent else None
        stopping = {"alpha": ALPHA, "dropped": list(map(asdict, drops))}
        return {
            "cells": [cell.to_json() for cell in cells],
            "findings": findings(cells, drops) if is_complete else [],
            "best_agent": best.agent if best and best.total["n_success"] else None,
            "stop_early": stopping if self.header.grid.stop_early else None,
        }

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
        if not header.first_agent.get("seeded", True):
            caveats.append("The agent was not seeded: its protocol has no seed. If it samples, episodes do not repeat.")
            if header.provenance.server_is_shared and not self._inference_ms.size:
                caveats.append(
                    "Several workers or shards shared a policy server that returns one action at a time. If the server "
                    "keeps one action queue for all connections, they played each other's actions."
                )
            lengths = ({score.motion.second_inference_step for score in cell.scores} - {0} for cell in self.cells)
            if realtime is None and any(len(each) > 1 for each in lengths):
                caveats.append("The server's chunks differed in length between episodes. Did the server change?")
        if header.shard[1] > 1:
            caveats.append(f"Shard {header.shard[0]}/{header.shard[1]} only. Merge the shards for the whole score.")
        caveats += self._run_caveats()
        first = self.cells[0]
        median, p99 = np.percentile(self._inference_ms, [50, 99]).tolist() if self._inference_ms.size else (0, 0)
        return {
            "format_version": RESULT_FORMAT,
            "benchmark": description.benchmark,
            "smoke": smoke,
            "privileged": description.privileged,
            "comparable_with_lockstep": realtime is None and not any(PACED in score.caveats for score in self.scores),
            "repeatable": realtime is None and not self._may_not_repeat(),
            "caveats": caveats,
            "headline_latency_ms": first.cell.latency_ms,
            "overall": first.total,
            "per_group": {suite: aggregate(s) for suite, s in grouped(first.scores, lambda key: key.suite).items()},
            "latency": [
                {"latency_ms": cell.cell.latency_ms, "effective_ms": cell.effective_ms, **success_of(cell.scores)}
                for cell in self.cells
                if (cell.agent, cell.condition, cell.inference) == (first.agent, first.condition, first.inference)
            ],
            "policy_latency_ms": {"median": median, "p99": p99} if self._inference_ms.size else None,
            "realtime": realtime,
            "reruns": [rerun.to_json() for rerun in self._reruns],
            "unstable": [{"key": s.key.to_json(), "reason": s.blow_up} for s in self.scores if s.blow_up],
            "effort": {"eval_s": eval_seconds(self.scores), "steps": steps, **spent},
            "shard": list(header.shard),
            "settings": header.identity(),
            "provenance": header.provenance.to_json(),
        }

    def _may_not_repeat(self) -> bool:
        is_seeded = self.header.first_agent.get("seeded", True)
        has_caveat = any(caveat.startswith(MAY_NOT_REPEAT) for score in self.scores for caveat in score.caveats)
        provenance = self.header.provenance
        is_unproven = provenance.agent_samples or "untested_timing" in provenance.allowed
        return has_caveat or is_unproven or not is_seeded

    def _run_caveats(self) -> list[str]:
        """Return warnings about the checks that `--allow` overrode, and about anything unusual during the run."""
        provenance = self.header.provenance
        caveats = [f"Run with --allow={name}: {ALLOWANCES[name]}." for name in provenance.allowed]
        if len(renderers := provenance.renderers) > 1:
            caveats.append(f"The frames came from several renderers, whose pixels may differ: {'; '.join(renderers)}.")
        caveats += unchecked_caveats(provenance)
        if self.header.description.simulator.server is not None and not any(x.success for x in self.scores):
            caveats.append("No episode succeeded. Check that the env server's simulator reports success at all.")
        caveats += provenance.unscored_lines()
        if count := sum(bool(score.blow_up) for score in self.scores):
            caveats.append(f"The agent's actions made the physics blow up in {count} episode(s), which ended there.")
        pushed = [score for score in self.scores if "push" in levels_of(score.key.condition)]
        if count := sum(score.steps <= push_step(score.key.seed) for score in pushed):
            caveats.append(f"{count} episode(s) ended before the push condition had pushed an object.")
        if stopped := dict.fromkeys(cell.agent for cell in self.cells if cell.stopped_early):
            caveats.append(
                f"Stopped early: {', '.join(stopped)}. These scores are biased: too low for a dropped agent, and too "
                "high for the remaining agent. Their intervals are wider, and still valid. For unbiased scores, resume "
                "without --eval.stop_early."
            )
        if count := len({rerun.key for rerun in self._reruns}):
            caveats.append(f"{count} episode(s) ran again after an error. The report and metrics.json say why.")
        return caveats
