"""Scores in lerobot-eval's schema."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from lerobot.utils.eval_stats import success_summary

from ..core.episode.records import Episode, EpisodeKey, EpisodeStats, Floats, Outcome
from ..core.settings import Json
from .motion import Motion
from .statistics.sequential import success_interval


@dataclass(frozen=True)
class Score:
    """An episode without its actions and digests."""

    key: EpisodeKey
    task: str
    outcome: Outcome
    success: bool
    steps: int
    sum_reward: float
    max_reward: float
    metrics: dict[str, float]
    stats: EpisodeStats
    blow_up: str  # the cause, if the episode ended as unstable
    caveats: tuple[str, ...]  # sentences that its score has to be read with
    inference_ms: Floats  # one for each new inference
    elapsed_s: float  # its share of the run's wall time
    video: str | None  # relative to the results' folder
    rewards: Floats  # one for each step
    last_frame: bytes  # JPEG, for a few failures
    motion: Motion
    stopped_early: bool = False  # its cell has fewer episodes because of how they went

    @classmethod
    def of(cls, episode: Episode, elapsed_s: float, sum_as_lerobot: bool, video: str | None) -> Self:
        """`sum_as_lerobot` gives lerobot-eval's very digits, for which torch has to be imported."""
        return cls(
            key=episode.key,
            task=episode.task,
            outcome=episode.outcome,
            success=episode.success,
            steps=episode.steps,
            sum_reward=_sum_in_torch(episode.rewards) if sum_as_lerobot else _sum_in_numpy(episode.rewards),
            max_reward=float(episode.rewards.max()),
            metrics=episode.metrics,
            stats=episode.stats,
            blow_up=episode.error if episode.outcome is Outcome.UNSTABLE else "",
            caveats=episode.caveats,
            inference_ms=episode.inference_ms,
            elapsed_s=elapsed_s,
            video=video,
            rewards=episode.rewards,
            last_frame=episode.last_frame,
            motion=Motion.of(episode),
        )


def _sum_in_torch(rewards: Floats) -> float:
    """lerobot-eval sums in float32, in an order that only torch knows."""
    import torch

    return float(torch.tensor(rewards)[None].sum(dim=1).item())


def _sum_in_numpy(rewards: Floats) -> float:
    return float(np.float32(rewards.sum(dtype=np.float64)))


def grouped[K: Hashable](scores: Iterable[Score], by: Callable[[EpisodeKey], K]) -> dict[K, list[Score]]:
    """By a part of their keys. Groups and members keep their order."""
    groups: dict[K, list[Score]] = {}
    for score in scores:
        groups.setdefault(by(score.key), []).append(score)
    return groups


def success_of(scores: Sequence[Score]) -> Json:
    """n_episodes, n_success, pc_success and its 95% interval, pc_success_ci95: Wilson's, unless they stopped early."""
    summary = success_summary([score.success for score in scores])
    if scores[0].stopped_early:
        summary |= {"pc_success_ci95": list(success_interval(summary["n_success"], len(scores))), "stopped_early": True}
    return summary


def aggregate(scores: Sequence[Score]) -> Json:
    """The figures of lerobot-eval's `overall`. Success is in percent."""
    return {
        "avg_sum_reward": float(np.nanmean([score.sum_reward for score in scores])),
        "avg_max_reward": float(np.nanmean([score.max_reward for score in scores])),
        **success_of(scores),
        "pc_success": float(np.mean([score.success for score in scores])) * 100,  # lerobot-eval's rounding
    }


def eval_seconds(scores: Iterable[Score]) -> float:
    """The wall time in which these episodes ran."""
    return sum(score.elapsed_s for score in scores)


def eval_info(scores: Sequence[Score]) -> Json:
    """The content of `eval_info.json`."""

    def videos(group: Sequence[Score]) -> dict[str, list[str]]:
        return {"video_paths": [score.video for score in group if score.video], "predicted_video_paths": []}

    def episode(score: Score) -> Json:
        return {
            "episode_ix": score.key.episode_index,
            "sum_reward": score.sum_reward,
            "max_reward": score.max_reward,
            "success": score.success,
            "seed": score.key.seed,
            "steps": score.steps,
            **({"metrics": score.metrics} if score.metrics else {}),
        }

    per_task = [
        {
            "task_group": suite,
            "task_id": task_id,
            "metrics": {
                "sum_rewards": [score.sum_reward for score in group],
                "max_rewards": [score.max_reward for score in group],
                "successes": [score.success for score in group],
                **videos(group),
                "per_episode": [episode(score) for score in group],
            },
            **success_of(group),
        }
        for (suite, task_id), group in grouped(scores, lambda key: key.task).items()
    ]
    suites, eval_s = grouped(scores, lambda key: key.suite), eval_seconds(scores)
    return {
        "per_task": per_task,
        "per_group": {suite: {**aggregate(group), **videos(group)} for suite, group in suites.items()},
        "overall": {**aggregate(scores), "eval_s": eval_s, "eval_ep_s": eval_s / len(scores), **videos(scores)},
    }
