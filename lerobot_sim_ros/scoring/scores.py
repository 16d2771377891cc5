"""Scores in lerobot-eval's schema."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from lerobot.utils.eval_stats import success_summary

from ..records import Effort, Episode, EpisodeKey, Outcome


@dataclass(frozen=True)
class Score:
    """An episode without its steps."""

    key: EpisodeKey
    task: str
    outcome: Outcome
    success: bool
    steps: int
    sum_reward: float
    max_reward: float
    metrics: dict[str, float]
    effort: Effort
    blow_up: str  # the cause, if the episode ended as unstable
    video: str | None = None  # relative to the results' folder

    @classmethod
    def of(cls, episode: Episode, video: str | None = None) -> Self:
        import torch

        # lerobot-eval sums in torch, in float32. NumPy adds in another order and gets other low digits.
        rewards = torch.tensor(episode.rewards)[None]
        totals = rewards.sum(dim=1).item(), rewards.max().item()
        facts = episode.key, episode.task, episode.outcome, episode.success, episode.steps
        return cls(*facts, *totals, episode.metrics, episode.effort, episode.error, video)


def grouped[K: Hashable](scores: Iterable[Score], by: Callable[[EpisodeKey], K]) -> dict[K, list[Score]]:
    groups: dict[K, list[Score]] = {}
    for score in scores:
        groups.setdefault(by(score.key), []).append(score)
    return groups


def success_of(scores: Sequence[Score]) -> dict[str, Any]:
    """n_episodes, n_success, pc_success and its 95% Wilson interval, pc_success_ci95."""
    return success_summary([score.success for score in scores])


def aggregate(scores: Sequence[Score]) -> dict[str, Any]:
    return {
        "avg_sum_reward": float(np.nanmean([score.sum_reward for score in scores])),
        "avg_max_reward": float(np.nanmean([score.max_reward for score in scores])),
        **success_of(scores),
        "pc_success": float(np.mean([score.success for score in scores])) * 100,  # lerobot-eval's rounding
    }


def eval_info(scores: Sequence[Score], eval_s: float) -> dict[str, Any]:
    def videos(group: Sequence[Score]) -> dict[str, list[str]]:
        return {"video_paths": [score.video for score in group if score.video], "predicted_video_paths": []}

    def episode(score: Score) -> dict[str, Any]:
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
    suites = grouped(scores, lambda key: key.suite)
    return {
        "per_task": per_task,
        "per_group": {suite: {**aggregate(group), **videos(group)} for suite, group in suites.items()},
        "overall": {**aggregate(scores), "eval_s": eval_s, "eval_ep_s": eval_s / len(scores), **videos(scores)},
    }
