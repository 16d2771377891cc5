"""Checks the episode keys and the chunks of actions that a sim receives, which any node may send."""

import math
from dataclasses import replace

import numpy as np

from ...core.conditions import canonical_condition
from ...core.episode.description import Description
from ...core.episode.records import Chunk, EpisodeKey
from ...core.errors import RunError, require_known
from ...core.inference import INFERENCES, SYNC, canonical_inference


def checked_key(key: EpisodeKey, description: Description) -> EpisodeKey:
    """Return an episode key in its canonical spelling. Raise a RunError if the described sim has no such episode."""
    suite = key.suite or next(iter(description.suites))
    require_known("suite", [suite], description.suites)
    require_known(f"task id in {suite}:", [key.task_id], description.suites[suite])
    if key.seed < 0 or key.episode_index < 0 or not 0 <= key.latency_ms < math.inf:
        raise RunError(f"The seed, the episode index and the latency must be finite and not negative: {key}")
    require_known("inference", [key.inference or SYNC], INFERENCES)
    return replace(
        key, suite=suite, condition=canonical_condition(key.condition), inference=canonical_inference(key.inference)
    )


def chunk_fault(chunk: Chunk, description: Description) -> str:
    """Return what is wrong with a chunk of actions, as a phrase such as "is empty", or "" if the chunk is valid."""
    count, width = chunk.actions.size, description.width
    if count == 0:
        return "is empty"
    if (chunk.width or count) != width:
        names = ", ".join(description.action.names)
        return f"has {chunk.width or count} components, but the benchmark takes {width}: {names}"
    if count % width:
        return f"has {count} values, which is not a multiple of its width {width}"
    return "" if np.isfinite(chunk.actions).all() else "holds NaN or infinity"
