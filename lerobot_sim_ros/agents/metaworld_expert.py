"""Provides Meta-World's own scripted policies as expert agents."""

import warnings
from collections.abc import Callable

import numpy as np
from lerobot.sim.integrations.metaworld import DIFFICULTY_TO_TASKS, TASK_POLICY_MAPPING

from ..core.episode.records import EpisodeKey, Floats

warnings.filterwarnings("ignore", message=r"Constant\(s\) may be too high")  # The actions are clipped below.


def make_expert(key: EpisodeKey) -> Callable[[Floats], Floats]:
    """Return Meta-World's scripted policy for the episode's task.

    The policy maps the raw state, of shape (39,), to an action within ±1, of shape (4,).
    """
    name = DIFFICULTY_TO_TASKS.get(key.suite, [key.suite])[key.task_id]
    policy = TASK_POLICY_MAPPING[name.removeprefix("metaworld-")]()
    return lambda state: np.clip(policy.get_action(state.astype(np.float64)), -1, 1)
