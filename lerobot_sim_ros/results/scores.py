"""Scores episodes, and aggregates the scores in the format of lerobot-eval's `eval_info.json`."""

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
    """Holds what the result files need from one episode, which leaves out its actions and observation hashes."""

    key: EpisodeKey
    task: str
    outcome: Outcome
    success: bool
    steps: int
    sum_reward: float
    max_reward: float
    metrics: dict[str, float]
    stats: EpisodeStats
    blow_up: str  # Why the physics became unstable. Empty if it did not.
    caveats: tuple[str, ...]  # Warnings needed to interpret the score.
    inference_ms: Floats  # One value for each inference.
    elapsed_s: float  # The episode's share of the run's wall time.
    video: str | None  # A path relative to the output folder.
    rewards: Floats  # One value for each step.
    last_frame: bytes  # A JPEG image. Only a few failed episodes have one.
    motion: Motion
    stopped_early: bool = False  # Whether --eval.stop_early ended this episode's cell early.

    @classmethod
    def of(cls, episode: Episode, elapsed_s: float, sum_as_lerobot: bool, video: str | None) -> Self:
        """Score a finished episode.

        Set `sum_as_lerobot` to sum the rewards to exactly the same digits as lerobot-eval. That imports torch.
        """
        return cls(
            key=episode.key,
            task=episode.task,
            outcome=episode.outcome,
            success=episode.success,
            steps=episode.steps,
            sum_reward=_sum_rewards(episode.rewards, sum_as_lerobot),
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


def _sum_rewards(rewards: Floats, as_lerobot: bool) -> float:
    """Sum the rewards to a float32. With `as_lerobot`, use torch, so that the rounding matches lerobot-eval."""
    if not as_lerobot:
        return float(np.float32(rewards.sum(dtype=np.float64)))
    import torch

    return float(torch.tensor(rewards)[None].sum(dim=1).item())


def grouped[K: Hashable](scores: Iterable[Score], by: Callable[[EpisodeKey], K]) -> dict[K, list[Score]]:
    """Group scores by a function of their episode keys. The groups and their members keep the input order."""
    groups: dict[K, list[Score]] = {}
    for score in scores:
        groups.setdefault(by(score.key), []).append(score)
    return groups


def success_of(scores: Sequence[Score]) -> Json:
    """Return `n_episodes`, `n_success`, `pc_success` and its 95% interval `pc_success_ci95` for these episodes.

    The interval is Wilson's. For episodes that stopped early, it is a wider interval that stays valid in that case.
    """
    summary = success_summary([score.success for score in scores])
    if scores[0].stopped_early:
        summary |= {"pc_success_ci95": list(success_interval(summary["n_success"], len(scores))), "stopped_early": True}
    return summary


def aggregate(scores: Sequence[Score]) -> Json:
    """Return the mean rewards and the success rate in percent, as in lerobot-eval's `overall` entry."""
    return {
        "avg_sum_reward": float(np.nanmean([score.sum_reward for score in scores])),
        "avg_max_reward": float(np.nanmean([score.max_reward for score in scores])),
        **success_of(scores),
        "pc_success": float(np.mean([score.success for score in scores])) * 100,  # This rounds as lerobot-eval does.
    }


def eval_seconds(scores: Iterable[Score]) -> float:
    """Return the wall time that the run spent on these episodes, in seconds."""
    return sum(score.elapsed_s for score in scores)


def eval_info(scores: Sequence[Score]) -> Json:
    """Return the content of `eval_info.json` for these episodes, in lerobot-eval's format."""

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
