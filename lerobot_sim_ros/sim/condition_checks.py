"""For `check`: whether each of a benchmark's factors changes an episode, and that episode alone."""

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

type Choice = Callable[[TimeStep, np.random.Generator], Floats]  # of an action


def factor_faults(simulator: LerobotSimulator, choose: Choice) -> str:
    """Empty if all is well. Each factor is tried at its lowest level."""
    seed = next(seed for seed in count(1000) if push_step(seed) == PUSH_STEPS[0])
    key, factors = EpisodeKey(*simulator.description.tasks[0], 0, seed), simulator.factors

    def play(parts: tuple[str, ...], images: bool) -> list[bytes]:
        return _play(simulator, replace(key, condition="+".join(parts)), choose, images)

    reference, idle = cache(play), []
    nominal = reference((), True)
    for factor in (name for name in factors if name != "action_noise"):  # an env at its speed limit would hide that
        is_seen = factor in (*VISUAL, "image_noise")
        # An object at rest shows neither its mass nor its friction.
        beside = ("push:1",) if factor in PHYSICAL and factor != "push" else ()
        if reference(beside, is_seen) == play((*beside, f"{factor}:1"), is_seen):
            idle.append(factor)
    if idle:
        return f"{', '.join(idle)} would change nothing"
    return "" if play((), True) == nominal else "a nominal episode differs after changed ones"


def _play(simulator: LerobotSimulator, key: EpisodeKey, choose: Choice, images: bool) -> list[bytes]:
    """The first frames if `images`, and each step's vectors and poses of bodies."""
    time_step, random = simulator.reset(key, images), np.random.default_rng(0)
    trace = [image.tobytes() for image in time_step.images.values()]
    for _ in range(STEPS):
        if not time_step.done:
            time_step = simulator.step(choose(time_step, random), False)
            trace += [vector.tobytes() for vector in time_step.vectors.values()]
            trace += [part.tobytes() for part in scene.poses()] if (scene := simulator.scene()) else []
    return trace
