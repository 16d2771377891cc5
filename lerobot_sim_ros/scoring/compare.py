"""Two evaluations of the same episodes, compared pair by pair."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist
from typing import Any, Self

from ..errors import UsageError
from ..privacy import without_paths
from ..records import EpisodeKey, differences
from .results import RESULT_FORMAT


@dataclass(frozen=True)
class Evaluation:
    """Ours or lerobot-eval's."""

    successes: dict[EpisodeKey, bool]
    tasks: dict[str, str]  # instructions, where the folder has them
    conditions: dict[str, Any] | None  # None for lerobot-eval, which stores no settings

    @classmethod
    def read(cls, path: Path) -> Self:
        info = path / "eval_info.json" if path.is_dir() else path
        try:
            successes = {
                EpisodeKey(task["task_group"], task["task_id"], episode["episode_ix"], episode["seed"]): bool(
                    episode["success"]
                )
                for task in json.loads(info.read_bytes())["per_task"]
                for episode in task["metrics"]["per_episode"]
            }
            tasks, metrics = (_optional_json(info.with_name(n)) for n in ("task_descriptions.json", "metrics.json"))
            if (version := metrics.get("format_version", 0)) > RESULT_FORMAT:
                raise UsageError(f"{path} has format {version}, from a newer lerobot_sim_ros. Upgrade to read it.")
            conditions = _conditions(metrics) if "settings" in metrics else None
        except OSError as error:
            raise UsageError(f"Cannot read {info}: {error.strerror}. Has that run finished?") from error
        except (ValueError, KeyError, TypeError) as error:
            raise UsageError(f"{info} is not an evaluation with per-episode results ({error!r})") from error
        if not successes or any(key.seed is None for key in successes):
            raise UsageError(f"{info} has no seeded episodes to pair.")
        return cls(successes, tasks, conditions)


def _optional_json(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes())) if path.is_file() else {}


def _conditions(metrics: dict[str, Any]) -> dict[str, Any]:
    """What decides an episode besides the agent. Package versions may differ: that is a thing to compare."""
    settings = without_paths(metrics["settings"])  # format 1 has them
    return {
        "mode": settings["simulator"]["mode"],
        "latency_ms": metrics["latency"][0]["effective_ms"],
        "speed": settings["speed"],
        "max_episode_steps": settings["max_episode_steps"],
        "simulator": settings["simulator"]["settings"]["sim"].get("kwargs"),
        **{name: settings["simulator"][name] for name in ("benchmark", "fps", "semantics")},
    }


@dataclass(frozen=True)
class Comparison:
    pairs: int
    successes_a: int
    lost: list[EpisodeKey]  # succeeded in A, failed in B
    gained: list[EpisodeKey]

    @classmethod
    def of(cls, a: Evaluation, b: Evaluation) -> Self:
        problems = [f"only {name} has {key}" for name, x, y in (("A", a, b), ("B", b, a)) for key in _only(x, y)]
        shared = a.tasks.keys() & b.tasks.keys()
        problems += differences({k: a.tasks[k] for k in shared}, {k: b.tasks[k] for k in shared}, "instruction")
        if a.conditions and b.conditions:
            problems += differences(a.conditions, b.conditions)
        elif (known := a.conditions or b.conditions) and (known["mode"] != "lockstep" or known["latency_ms"]):
            problems.append("one ran in real time or with latency, which lerobot-eval does not")
        if problems:
            raise UsageError("These runs are not comparable:\n  " + "\n  ".join(problems))
        lost = [key for key, success in a.successes.items() if success and not b.successes[key]]
        gained = [key for key, success in a.successes.items() if not success and b.successes[key]]
        return cls(len(a.successes), sum(a.successes.values()), lost, gained)

    @property
    def difference(self) -> float:
        """B minus A, in percentage points."""
        return 100 * (len(self.gained) - len(self.lost)) / self.pairs

    @property
    def interval(self) -> tuple[float, float]:
        """Bonett and Price's 95% interval for paired proportions, which holds up with few flips."""
        gained, lost = ((len(flips) + 1) / (self.pairs + 2) for flips in (self.gained, self.lost))
        margin = NormalDist().inv_cdf(0.975) * math.sqrt((gained + lost - (gained - lost) ** 2) / (self.pairs + 2))
        return 100 * max(-1.0, gained - lost - margin), 100 * min(1.0, gained - lost + margin)

    @property
    def p_value(self) -> float:
        """McNemar's exact two-sided test."""
        from scipy.stats import binomtest

        flips = len(self.lost) + len(self.gained)
        return float(binomtest(len(self.lost), flips).pvalue) if flips else 1.0


def _only(one: Evaluation, other: Evaluation) -> list[str]:
    extra = sorted(one.successes.keys() - other.successes.keys())
    return [f"{extra[0]}" + (f" and {len(extra) - 1} more" if len(extra) > 1 else "")] if extra else []
