"""Compares two evaluations of the same tasks and seeds, episode by episode."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from statistics import NormalDist
from typing import Self

import numpy as np

from ...core.benchmark import LEROBOT_EVAL, Benchmark
from ...core.conditions import canonical_condition, has_component_noise
from ...core.differences import differences
from ...core.episode.conventions import latency_steps
from ...core.episode.description import SOURCE
from ...core.episode.records import Cell, EpisodeKey
from ...core.errors import UsageError
from ...core.run.spec import RunSpec
from ...core.settings import Effect, Json, settings_with
from ...core.system.privacy import without_paths
from ..records import Results
from .sequential import difference_interval
from .significance import holm_corrected, paired_p_values


@dataclass(frozen=True)
class Comparison:
    """Compares the successes of run B with those of run A, on the episodes that both ran."""

    pairs: int
    successes_a: int
    lost: tuple[EpisodeKey, ...]  # The episodes that succeeded in A and failed in B.
    gained: tuple[EpisodeKey, ...]  # The episodes that failed in A and succeeded in B.
    stopped_early: bool = False  # If A or B stopped early, the sequential test and interval are used.

    @classmethod
    def paired(cls, in_a: Mapping[EpisodeKey, bool], in_b: Mapping[EpisodeKey, bool], stopped_early: bool) -> Self:
        """Build a comparison from two maps, for run A and run B, that say whether each episode succeeded.

        The episode keys must have the default agent, condition, inference type and latency, so that they match up.
        """
        shared = [key for key in in_a if key in in_b]
        lost = tuple(key for key in shared if in_a[key] and not in_b[key])
        gained = tuple(key for key in shared if in_b[key] and not in_a[key])
        return cls(len(shared), sum(in_a[key] for key in shared), lost, gained, stopped_early)

    @classmethod
    def of(cls, a: Results, b: Results) -> Self:
        """Compare the results `b` with the results `a`, episode by episode.

        Raises a UsageError if they differ in their episodes, or in a setting that affects the score. The agent and its
        inference settings may differ. If both results come from the same run, their conditions may differ too.
        """
        in_a, in_b = _successes(a), _successes(b)
        problems = _instruction_differences(a, b)
        problems += [] if b.stopped_early and in_b.keys() <= in_a.keys() else _episodes_only_in("A", in_a, in_b)
        problems += [] if a.stopped_early and in_a.keys() <= in_b.keys() else _episodes_only_in("B", in_b, in_a)
        if a.run_folder != b.run_folder and canonical_condition(a.condition) != canonical_condition(b.condition):
            problems.append(f"condition: A has {a.condition}, but B has {b.condition}")
        known = [_fixed_settings(results) for results in (a, b) if results.metrics]
        if len(known) == 2:
            problems += differences(known[0], known[1], ("A", "B"))
        elif known and (known[0]["mode"] != "lockstep" or known[0]["latency_ms"]):
            problems.append("one run used real time or a latency, but the other is lerobot-eval's, which has neither")
        if problems:
            raise UsageError("These runs are not comparable:\n  " + "\n  ".join(problems))
        return cls.paired(in_a, in_b, a.stopped_early or b.stopped_early)

    def to_json(self) -> Json:
        """Return the comparison in the form that `metrics.json` stores."""
        flips = {"pairs": self.pairs, "gained": len(self.gained), "lost": len(self.lost)}
        return {"points": self.difference, "ci95": list(self.interval), "p_value": self.p_value, **flips}

    def __repr__(self) -> str:
        counts = f"A {self.successes_a}/{self.pairs}, B {self.successes_b}/{self.pairs}"
        return f"<Comparison: {counts}, difference {self.difference:+.1f} points, p = {self.p_value:.3g}>"

    @property
    def successes_b(self) -> int:
        """Return how many of the shared episodes succeeded in B."""
        return self.successes_a + len(self.gained) - len(self.lost)

    @property
    def difference(self) -> float:
        """Return B's success rate minus A's, in percentage points."""
        return 100 * (len(self.gained) - len(self.lost)) / self.pairs

    @property
    def interval(self) -> tuple[float, float]:
        """Return the 95% confidence interval of `difference`, in percentage points.

        This is Bonett and Price's interval, which stays accurate when few episodes differ. After an early stop, it is
        the sequential interval.
        """
        if self.stopped_early:
            return difference_interval(len(self.gained), len(self.lost), self.pairs)
        gained, lost = ((len(flips) + 1) / (self.pairs + 2) for flips in (self.gained, self.lost))
        margin = NormalDist().inv_cdf(0.975) * math.sqrt((gained + lost - (gained - lost) ** 2) / (self.pairs + 2))
        return 100 * max(-1.0, gained - lost - margin), 100 * min(1.0, gained - lost + margin)

    @property
    def p_value(self) -> float:
        """Return the p-value of McNemar's exact two-sided test, or of the sequential test after an early stop."""
        counts = np.array([len(self.gained)]), np.array([len(self.lost)])
        return float(paired_p_values(*counts, np.array([self.stopped_early]))[0])


def significant(comparisons: Sequence[Comparison], alpha: float) -> list[bool]:
    """Return whether each comparison is significant after Holm's correction for multiple tests.

    The probability of any false positive among the comparisons is at most `alpha`.
    """
    corrected = holm_corrected(np.array([comparison.p_value for comparison in comparisons]))
    return [bool(p_value < alpha) for p_value in corrected]


def matching_cells(a: Results, b: Results) -> tuple[list[tuple[Results, Results]], list[Results]]:
    """Decide which scores of run `a` to compare with which of run `b`. Return the pairs, and the unpaired scores.

    A run has separate scores for each combination of agent, condition, inference type and latency. Only latencies that
    both runs have are considered. If they share none, each run's first latency is used. If each run has only one set of
    scores at a latency, those two are paired.

    Otherwise, the two sides of a pair have the same condition. If both runs have several agents, the sides also have
    the same agent name, or failing that the same checkpoint files. They have the same inference type too, unless the
    runs have none in common.
    """
    shared = [(ms, ms) for ms in latencies(a) if ms in latencies(b)] or [(a.latency_ms, b.latency_ms)]
    matches = [_matching(_at_latency(a, in_a), _at_latency(b, in_b)) for in_a, in_b in shared]
    return [pair for pairs, _ in matches for pair in pairs], [cell for _, rest in matches for cell in rest]


def latencies(results: Results) -> list[float]:
    """Return the distinct latencies at which the run was evaluated, in milliseconds."""
    return list(dict.fromkeys(cell.latency_ms for cell in results.cells or [results]))


def _matching(in_a: list[Results], in_b: list[Results]) -> tuple[list[tuple[Results, Results]], list[Results]]:
    if len(in_a) == len(in_b) == 1:
        return [(in_a[0], in_b[0])], []
    pairs = [
        (x, y) for x, y in product(in_a, in_b) if canonical_condition(x.condition) == canonical_condition(y.condition)
    ]
    if all(len({cell.agent for cell in side}) > 1 for side in (in_a, in_b)):
        pairs = [(x, y) for x, y in pairs if x.agent == y.agent] or [
            (x, y) for x, y in pairs if _digest(x) == _digest(y)
        ]
    pairs = [(x, y) for x, y in pairs if x.inference == y.inference] or pairs
    if not pairs:
        raise UsageError(
            "These runs have no cell in common: their agents or conditions differ. "
            "To compare two cells anyway, pass their folders, which are in each run's cells/ folder."
        )
    paired = {id(cell) for pair in pairs for cell in pair}
    return pairs, [cell for cell in (*in_a, *in_b) if id(cell) not in paired]


def remarks(a: Results, b: Results) -> list[str]:
    """Return notes on benchmark differences between two runs that do not prevent comparing them.

    Such a difference may be exactly what the user wants to measure.
    """
    simulators = [results.metrics["settings"]["simulator"] for results in (a, b) if results.metrics]
    if len(simulators) == 1 and Benchmark.from_json(simulators[0]["settings"]).look != LEROBOT_EVAL:
        return ["lerobot-eval renders some textures darker than this run did. To match, use --sim.look=lerobot_eval."]
    sources = {simulator["versions"].get(SOURCE) for simulator in simulators} - {None}
    return ["The benchmark's source or model files differ between the runs."] if len(sources) > 1 else []


def _at_latency(results: Results, latency_ms: float) -> list[Results]:
    return [cell for cell in results.cells or [results] if cell.latency_ms == latency_ms]


def _digest(cell: Results) -> str:
    return str(cell.metrics["settings"]["agents"][cell.agent]["sha256"])


def _successes(results: Results) -> dict[EpisodeKey, bool]:
    """Map each episode's key to whether the episode succeeded.

    The agent, condition and inference type are cleared from the keys, so that the keys of two runs match. The latency
    is cleared too, because two latencies that round to the same number of steps are equivalent.
    """
    return {episode.key.in_cell(Cell()): episode.success for episode in results.episodes}


def _episodes_only_in(name: str, one: dict[EpisodeKey, bool], other: dict[EpisodeKey, bool]) -> list[str]:
    """Return a line that names the episodes which only the side `name` ran, or no line if there are none."""
    extra = sorted(one.keys() - other.keys())
    more = f" and {len(extra) - 1} more" if len(extra) > 1 else ""
    return [f"only {name} has {extra[0]}{more}"] if extra else []


def _instruction_differences(a: Results, b: Results) -> list[str]:
    """Return a line for each task whose language instruction differs between the two runs."""
    in_a, in_b = ({f"{e.key.suite}_{e.key.task_id}": e.task for e in side.episodes if e.task} for side in (a, b))
    shared = in_a.keys() & in_b.keys()
    return differences({x: in_a[x] for x in shared}, {x: in_b[x] for x in shared}, ("A", "B"), "instruction")


def _fixed_settings(results: Results) -> Json:
    """Return the settings, other than the agent, that must be equal for two runs to be comparable.

    Package versions are left out, because their effect may be what the user wants to measure.
    """
    try:
        settings = without_paths(results.metrics["settings"])  # Format 1 stored absolute paths.
        simulator = settings["simulator"]
        benchmark = Benchmark.from_json(simulator["settings"])
        conditions = {
            "mode": simulator["mode"],
            "latency_ms": latency_steps(results.latency_ms, simulator["fps"]) * 1000 / simulator["fps"],
            "simulator": benchmark.sim.get("kwargs"),
            "look": benchmark.look,
            "components": (benchmark.components or None) if has_component_noise(results.condition) else None,
            **{name: simulator[name] for name in ("benchmark", "fps", "semantics")},
        }
    except (KeyError, TypeError) as error:
        raise UsageError(f"{results.run_folder / 'metrics.json'} is damaged ({error!r})") from error
    defaults = settings_with(RunSpec(), Effect.SCORE)
    for name in ("n_episodes", "seed", "latencies_ms", "conditions", "stop_early"):
        del defaults[name]  # The episode keys and the cell already cover these settings.
    for name in ("inferences", "queue_threshold", "rtc"):
        del defaults[name]  # Like the agent, its inference settings may be what is being compared.
    return conditions | {name: settings.get(name, default) for name, default in defaults.items()}
