"""Two evaluations of the same episodes, compared pair by pair."""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

from ..core.errors import UsageError
from ..core.privacy import without_paths
from ..core.records import EpisodeKey, differences
from ..core.settings import Effect, Json, settings_with
from ..core.spec import RunSpec
from .records import Results


@dataclass(frozen=True)
class Comparison:
    """B against A, on the episodes that both ran."""

    pairs: int
    successes_a: int
    lost: tuple[EpisodeKey, ...]  # succeeded in A, failed in B
    gained: tuple[EpisodeKey, ...]  # failed in A, succeeded in B

    @classmethod
    def of(cls, a: Results, b: Results) -> Self:
        """Raises a UsageError if anything but the agent may explain a difference."""
        in_a, in_b = _successes(a), _successes(b)
        problems = [*_only("A", in_a, in_b), *_only("B", in_b, in_a), *_other_instructions(a, b)]
        known = [_conditions(results) for results in (a, b) if results.metrics]
        if len(known) == 2:
            problems += differences(known[0], known[1])
        elif known and (known[0]["mode"] != "lockstep" or known[0]["latency_ms"]):
            problems.append("one ran in real time or with latency, which lerobot-eval does not")
        if problems:
            raise UsageError("These runs are not comparable:\n  " + "\n  ".join(problems))
        lost = tuple(key for key, success in in_a.items() if success and not in_b[key])
        gained = tuple(key for key, success in in_a.items() if not success and in_b[key])
        return cls(len(in_a), sum(in_a.values()), lost, gained)

    def __repr__(self) -> str:
        counts = f"A {self.successes_a}/{self.pairs}, B {self.successes_b}/{self.pairs}"
        return f"<Comparison: {counts}, difference {self.difference:+.1f} points, p = {self.p_value:.3g}>"

    @property
    def successes_b(self) -> int:
        """Of `pairs` episodes."""
        return self.successes_a + len(self.gained) - len(self.lost)

    @property
    def difference(self) -> float:
        """B minus A, in percentage points."""
        return 100 * (len(self.gained) - len(self.lost)) / self.pairs

    @property
    def interval(self) -> tuple[float, float]:
        """Bonett and Price's 95% interval for `difference`, which holds up with few flips. In percentage points."""
        gained, lost = ((len(flips) + 1) / (self.pairs + 2) for flips in (self.gained, self.lost))
        margin = NormalDist().inv_cdf(0.975) * math.sqrt((gained + lost - (gained - lost) ** 2) / (self.pairs + 2))
        return 100 * max(-1.0, gained - lost - margin), 100 * min(1.0, gained - lost + margin)

    @property
    def p_value(self) -> float:
        """McNemar's exact two-sided test."""
        from scipy.stats import binomtest

        flips = len(self.lost) + len(self.gained)
        return float(binomtest(len(self.lost), flips).pvalue) if flips else 1.0


def _successes(results: Results) -> dict[EpisodeKey, bool]:
    """Two latencies that hold equally many steps are the same condition, so the keys leave theirs out."""
    return {replace(episode.key, latency_ms=0.0): episode.success for episode in results.episodes}


def _only(name: str, one: dict[EpisodeKey, bool], other: dict[EpisodeKey, bool]) -> list[str]:
    extra = sorted(one.keys() - other.keys())
    more = f" and {len(extra) - 1} more" if len(extra) > 1 else ""
    return [f"only {name} has {extra[0]}{more}"] if extra else []


def _other_instructions(a: Results, b: Results) -> list[str]:
    in_a, in_b = ({f"{e.key.suite}_{e.key.task_id}": e.task for e in side.episodes if e.task} for side in (a, b))
    shared = in_a.keys() & in_b.keys()
    return differences({name: in_a[name] for name in shared}, {name: in_b[name] for name in shared}, "instruction")


def _conditions(results: Results) -> Json:
    """What decides an episode besides the agent. Package versions may differ: that is a thing to compare."""
    try:
        settings = without_paths(results.metrics["settings"])  # format 1 has them
        simulator = settings["simulator"]
        effective_ms = {point["latency_ms"]: point["effective_ms"] for point in results.metrics["latency"]}
        conditions = {
            "mode": simulator["mode"],
            "latency_ms": effective_ms[results.latency_ms],
            "simulator": simulator["settings"]["sim"].get("kwargs"),
            **{name: simulator[name] for name in ("benchmark", "fps", "semantics")},
        }
    except (KeyError, TypeError) as error:
        raise UsageError(f"{results.folder / 'metrics.json'} is damaged ({error!r})") from error
    defaults = settings_with(RunSpec(), Effect.SCORE)
    del defaults["n_episodes"], defaults["seed"], defaults["latencies_ms"]  # the keys and latency_ms cover these
    return conditions | {name: settings.get(name, default) for name, default in defaults.items()}
