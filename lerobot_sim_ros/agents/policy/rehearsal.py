"""Tries a batch size, or compiles a policy, on made-up observations, before any episode depends on it."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import torch

from ...core.episode.records import EpisodeKey, Floats, Observation, TimeStep
from ...core.errors import BatchRefused, explain
from ...core.inference import inference_in_key
from .agent import PolicyCalls, bare
from .batch import PolicyBatch
from .row_draws import unsplittable

# Whether each of these samples. test_batches.py shows that their rows are independent, so a CPU needs no rehearsal.
PROVEN = {"act": False, "diffusion": True, "smolvla": True}
TOLERANCE = 1e-3  # of the largest action; a GPU need not repeat its low digits
TASK = "Pick up the object and put it in its place."


def rehearse(calls: PolicyCalls, rows: int) -> bool:
    """Whether the policy samples. Raises a BatchRefused, with a size that works, unless `rows` does."""
    kind = bare(calls.policy).config.type
    if kind in PROVEN and not calls.has_plugin_part:
        if calls.device.type != "cpu":
            _require_memory(calls, PROVEN[kind], rows)
        return PROVEN[kind]
    try:
        _, alone = _infer(calls, True, [0])
        first, together = _require_memory(calls, bool(alone), rows)
        if together != alone:
            raise unsplittable("what it draws for a row depends on the batch size")
        second, _ = _infer(calls, bool(alone), [*range(rows, 2 * rows - 1), 0])
    except BatchRefused:
        raise
    except Exception as error:
        raise BatchRefused(
            f"This policy failed a trial for a batch of {rows}: {explain(error)}\nPass --eval.batch_size=1.", fits=1
        ) from error
    if not np.allclose(first, second, rtol=0, atol=TOLERANCE * np.abs(np.nan_to_num(first)).max(), equal_nan=True):
        raise unsplittable("a row's actions change with the other rows")
    return bool(alone)


def warm_up(calls: PolicyCalls, inferences: Sequence[str]) -> None:
    """Have torch compile the policy. Instructions of two lengths make it compile for any."""
    for inference, task in product(inferences, (TASK, "Push it.")):
        key = EpisodeKey("", 0, 0, 0, inference=inference_in_key(inference))
        calls.reset(key)
        calls.decide([_made_up(calls, key, task)])


def _require_memory(calls: PolicyCalls, samples: bool, rows: int) -> tuple[Floats, list[torch.Size]]:
    size = rows
    while True:
        try:
            result = _infer(calls, samples, [*range(1, size), 0])
            break
        except BatchRefused as error:
            if error.fits or size == 1:
                raise
        size //= 2
    if size < rows:
        problem = f"A batch of {rows} does not fit in the memory of {calls.device}"
        raise BatchRefused(f"{problem}. --eval.batch_size={size} does.", size)
    return result


def _infer(calls: PolicyCalls, samples: bool, seeds: Sequence[int]) -> tuple[Floats, list[torch.Size]]:
    """The last row's actions, and the shapes that a row drew."""
    batch, keys = PolicyBatch(calls, samples), [EpisodeKey("", 0, row, seed) for row, seed in enumerate(seeds)]
    batch.reset(keys)
    decisions = batch.act([_made_up(calls, key) for key in keys])
    return decisions[-1].actions, batch.draws.shapes


def _made_up(calls: PolicyCalls, key: EpisodeKey, task: str = TASK) -> Observation:
    random = np.random.default_rng(key.seed)
    images = {f.name: random.integers(0, 256, f.shape, np.uint8) for f in calls.features if f.is_image}
    vectors = {f.name: random.random(f.shape, np.float32).ravel() for f in calls.features if not f.is_image}
    return Observation("", key, 0, TimeStep(vectors, images, task))
