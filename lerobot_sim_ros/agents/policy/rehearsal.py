"""Runs a policy on synthetic observations before the first episode, to test a batch size or to compile the policy."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import torch

from ...core.episode.records import EpisodeKey, Floats, Observation, TimeStep
from ...core.errors import BatchRefused, explain
from ...core.inference import canonical_inference
from .agent import PolicyCalls, bare
from .batch import PolicyBatch
from .row_sampling import unsplittable

# The values say whether each policy samples random numbers. test_batches.py shows that the episodes in a batch of these
# policies are independent, so on a CPU they need no test run.
PROVEN = {"act": False, "diffusion": True, "smolvla": True}
TOLERANCE = 1e-3  # This is relative to the largest action. It allows for rounding differences on a GPU.
TASK = "Pick up the object and put it in its place."


def rehearse(calls: PolicyCalls, rows: int) -> bool:
    """Check that the policy can run at a batch size of `rows`, and return whether it samples random numbers.

    Raise BatchRefused if the batch does not fit in memory, or if its episodes would affect each other. The error names
    a batch size that works.
    """
    kind = bare(calls.policy).config.type
    if kind in PROVEN and not calls.has_plugin_part:
        if calls.device.type != "cpu":
            _require_memory(calls, PROVEN[kind], rows)
        return PROVEN[kind]
    try:
        _, alone = _infer(calls, True, [0])
        first, together = _require_memory(calls, bool(alone), rows)
        if together != alone:
            raise unsplittable("the shape of its random samples for one episode depends on the batch size")
        second, _ = _infer(calls, bool(alone), [*range(rows, 2 * rows - 1), 0])
    except BatchRefused:
        raise
    except Exception as error:
        raise BatchRefused(
            f"This policy failed a trial run at batch size {rows}: {explain(error)}\nPass --eval.batch_size=1.", fits=1
        ) from error
    if not np.allclose(first, second, rtol=0, atol=TOLERANCE * np.abs(np.nan_to_num(first)).max(), equal_nan=True):
        raise unsplittable("the actions for one observation change with the other rows of the batch")
    return bool(alone)


def warm_up(calls: PolicyCalls, inferences: Sequence[str]) -> None:
    """Run the policy on synthetic observations, so that torch compiles it before the first episode.

    The observations have task instructions of two different lengths, so that the compiled code accepts any length.
    """
    for inference, task in product(inferences, (TASK, "Push it.")):
        key = EpisodeKey("", 0, 0, 0, inference=canonical_inference(inference))
        calls.reset(key)
        calls.decide([_synthetic_observation(calls, key, task)])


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
        raise BatchRefused(f"{problem}. A batch of {size} fits, so pass --eval.batch_size={size}.", size)
    return result


def _infer(calls: PolicyCalls, samples: bool, seeds: Sequence[int]) -> tuple[Floats, list[torch.Size]]:
    """Run the policy on a batch of synthetic observations, one for each seed.

    Return the actions for the last observation, and the shapes of the random tensors sampled for one observation.
    """
    batch, keys = PolicyBatch(calls, samples), [EpisodeKey("", 0, row, seed) for row, seed in enumerate(seeds)]
    batch.reset(keys)
    decisions = batch.act([_synthetic_observation(calls, key) for key in keys])
    return decisions[-1].actions, batch.sampler.shapes


def _synthetic_observation(calls: PolicyCalls, key: EpisodeKey, task: str = TASK) -> Observation:
    random = np.random.default_rng(key.seed)
    images = {f.name: random.integers(0, 256, f.shape, np.uint8) for f in calls.features if f.is_image}
    vectors = {f.name: random.random(f.shape, np.float32).ravel() for f in calls.features if not f.is_image}
    return Observation("", key, 0, TimeStep(vectors, images, task))
