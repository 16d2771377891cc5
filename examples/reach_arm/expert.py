"""Defines the scripted expert, which moves the arm at a limited speed towards an inverse kinematics solution."""

from collections.abc import Callable

import numpy as np

LINK, SHOULDER_HEIGHT = 0.25, 0.1  # In metres, as in arm.xml.
LARGEST_LEAD = 0.2  # How far a target may be ahead of its joint, in radians.


def make_expert(key: object) -> Callable[[np.ndarray], np.ndarray]:
    """Return the expert for one episode: a function from the env's privileged state to an action.

    `key` is the episode key, which this expert does not need.
    """

    def act(state: np.ndarray) -> np.ndarray:
        joints, (x, y, z) = state[:3], state[3:]
        out, up = np.hypot(x, y), z - SHOULDER_HEIGHT
        bend = np.arccos(min(1.0, np.hypot(out, up) / (2 * LINK)))
        goal = np.array([np.arctan2(y, x), np.arctan2(up, out) + bend, -2 * bend])
        return joints + np.clip(goal - joints, -LARGEST_LEAD, LARGEST_LEAD)

    return act
