"""Tests that each change to the world, such as `light` or `mass`, affects its own episode and no later episode.

The `check` command runs this test.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import count

import numpy as np

from ..core.conditions import PHYSICAL, VISUAL
from ..core.draws import PUSH_STEPS, push_step
from ..core.episode.records import EpisodeKey, Floats, TimeStep
from .simulator import LerobotSimulator

STEPS = PUSH_STEPS[0] + 5

type ActionSampler = Callable[[TimeStep, np.random.Generator], Floats]  # Chooses the action for a time step.


def factor_faults(simulator: LerobotSimulator, sample: ActionSampler) -> str:
    """Test each kind of change to the world, such as `light` or `mass`. Return what is wrong, or "" if all work.

    Each change is applied at its lowest strength, and must alter the episode. Afterwards, an episode without any change
    must be the same as it was before.
    """
    seed = next(seed for seed in count(1000) if push_step(seed) == PUSH_STEPS[0])
    key, factors = EpisodeKey(*simulator.description.tasks[0], 0, seed), simulator.factors

    def play(parts: tuple[str, ...], images: bool) -> list[bytes]:
        return _play(simulator, replace(key, condition="+".join(parts)), sample, images)

    reference, ineffective = cache(play), []
    nominal = reference((), True)
    # Action noise is not tested, because an env that is at its speed limit would hide it.
    for factor in (name for name in factors if name != "action_noise"):
        is_visual = factor in (*VISUAL, "image_noise")
        # The mass and the friction of an object have no visible effect until the object is pushed.
        push = ("push:1",) if factor in PHYSICAL and factor != "push" else ()
        if reference(push, is_visual) == play((*push, f"{factor}:1"), is_visual):
            ineffective.append(factor)
    if ineffective:
        return f"these factors did not change the episode: {', '.join(ineffective)}"
    return "" if play((), True) == nominal else "a nominal episode differs after episodes with conditions"


def _play(simulator: LerobotSimulator, key: EpisodeKey, sample: ActionSampler, images: bool) -> list[bytes]:
    """Run a short episode, and return the bytes of each step's vector observations and body poses.

    If `images` is true, the result also includes the frames of the reset.
    """
    time_step, rng = simulator.reset(key, images), np.random.default_rng(0)
    trace = [image.tobytes() for image in time_step.images.values()]
    for _ in range(STEPS):
        if not time_step.done:
            time_step = simulator.step(sample(time_step, rng), False)
            trace += [vector.tobytes() for vector in time_step.vectors.values()]
            trace += [part.tobytes() for part in scene.poses()] if (scene := simulator.scene()) else []
    return trace
