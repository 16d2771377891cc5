"""How smoothly an agent moved: how often the robot held, and how far the action jumped from one chunk to the next."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..core.episode.records import HELD, Episode
from ..core.settings import Json


@dataclass(frozen=True)
class Motion:
    """Sums over one episode. A distance is Euclidean, from one action that was played to the next."""

    steps: int
    held_steps: int
    jumps: int = 0  # pairs of actions from different inferences
    jump_distance: float = 0.0
    moves: int = 0  # pairs from the same one
    move_distance: float = 0.0
    second_question: int = 0  # the step of its second inference, which follows from the length of a chunk; 0 if none

    @classmethod
    def of(cls, episode: Episode) -> Self:
        """An episode from before format 4 does not say where its chunks begin, and so has no pairs."""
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
    """`held_share`, `chunk_jump` and `step_change`. A mean is None where there are no such pairs."""
    jumps, moves = sum(x.jumps for x in episodes), sum(x.moves for x in episodes)
    return {
        "held_share": sum(x.held_steps for x in episodes) / sum(x.steps for x in episodes),
        "chunk_jump": sum(x.jump_distance for x in episodes) / jumps if jumps else None,
        "step_change": sum(x.move_distance for x in episodes) / moves if moves else None,
    }
