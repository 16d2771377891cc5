"""Measures how smoothly an agent moved: how often it had no new action, and how far actions jumped between chunks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..core.episode.records import HELD, Episode
from ..core.settings import Json


@dataclass(frozen=True)
class Motion:
    """Holds one episode's counts and sums for measuring smoothness.

    A distance is the Euclidean distance between two consecutive actions that were played.
    """

    steps: int
    held_steps: int
    jumps: int = 0  # The number of consecutive action pairs that come from different inferences.
    jump_distance: float = 0.0
    moves: int = 0  # The number of consecutive action pairs that come from the same inference.
    move_distance: float = 0.0
    second_inference_step: int = 0  # This reveals the chunk length. It is 0 if there was no second inference.

    @classmethod
    def of(cls, episode: Episode) -> Self:
        """Count an episode's steps without a new action, and sum the distances between its consecutive actions.

        An episode stored before format 4 does not record where its action chunks begin, so it gets no distances.
        """
        if not episode.inferred_at.size:
            return cls(episode.steps, episode.stats.held_steps)
        played = episode.inferred_at != HELD
        actions = episode.actions.reshape(episode.steps, -1)[played].astype(np.float64)
        distances = np.linalg.norm(np.diff(actions, axis=0), axis=1)
        sources = episode.inferred_at[played]
        is_jump = np.diff(sources) != 0
        jumps, moves = distances[is_jump], distances[~is_jump]
        sums = len(jumps), float(jumps.sum()), len(moves), float(moves.sum())
        return cls(episode.steps, episode.stats.held_steps, *sums, int(next(iter(sources[1:][is_jump]), 0)))


def mean_motion(episodes: Sequence[Motion]) -> Json:
    """Average the episodes' smoothness figures into `held_share`, `chunk_jump` and `step_change`.

    `held_share` is the share of steps without a new action. `chunk_jump` and `step_change` are the mean distances
    between consecutive actions of different chunks and of the same chunk. Each is None if no such pair exists.
    """
    jumps, moves = sum(x.jumps for x in episodes), sum(x.moves for x in episodes)
    return {
        "held_share": sum(x.held_steps for x in episodes) / sum(x.steps for x in episodes),
        "chunk_jump": sum(x.jump_distance for x in episodes) / jumps if jumps else None,
        "step_change": sum(x.move_distance for x in episodes) / moves if moves else None,
    }
