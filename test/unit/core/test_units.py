"""Actions in the wrong units are recognised by their size."""

import numpy as np
import pytest
from descriptions import described, description

from lerobot_sim_ros.core.episode.description import STATE
from lerobot_sim_ros.core.episode.units import Spread, episode_problem, trained_action_problem

JOINTS = ("pan.pos", "lift.pos", "elbow.pos", "gripper.pos")
RADIANS, DEGREES = description("position", JOINTS, -1.75, 1.75), description("position", JOINTS, -180, 180)


@pytest.mark.parametrize(
    ("benchmark", "low", "high", "fits"),
    [
        (RADIANS, -1.2, 2.4, True),
        (RADIANS, -40, 70, False),
        (DEGREES, -40, 70, True),
        (DEGREES, -1.2, 1.5, False),
        (described("metaworld"), -12, 16, True),  # Meta-World's experts command far more than is applied.
        (described("metaworld"), -400, 400, False),
    ],
)
def test_the_actions_of_training_against_the_bounds(benchmark, low, high, fits):
    spread = (np.full(4, low), np.full(4, high))
    assert (not trained_action_problem(benchmark, Spread(spread, spread, True), is_relative=False)) == fits


@pytest.mark.parametrize(
    ("benchmark", "start", "targets", "fits"),
    [
        (RADIANS, 0, [0] * 3 + [28] * 30, False),
        (RADIANS, 0, [28] + [1] * 30, True),
        (DEGREES, -45, [-45] * 3 + [0.5] * 30, False),
        (DEGREES, -45, [*range(-45, 0, 5), *[0.5] * 30], True),
    ],
)
def test_the_targets_of_an_episode(benchmark, start, targets, fits):
    actions = [np.full(4, target, np.float32) for target in targets]
    assert (not episode_problem(benchmark, actions, {STATE: np.full(4, start)})) == fits
