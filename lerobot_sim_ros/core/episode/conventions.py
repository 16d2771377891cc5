"""What a benchmark's component names and control mode mean. No benchmark is known by name here."""

import math

import numpy as np

from ..errors import UsageError
from .description import STATE, Description
from .records import Floats, TimeStep

EEF_POSITION = ("eef.x", "eef.y", "eef.z")
EEF_ROTATION = ("eef.axis_angle.x", "eef.axis_angle.y", "eef.axis_angle.z")
EEF_DELTAS = tuple(name.replace("eef.", "eef.delta.") for name in (*EEF_POSITION, *EEF_ROTATION))


def camera_name(key: str) -> str:
    """`observation.images.top` is `top`, and `observation.image` is `image`."""
    return key.removeprefix("observation.").removeprefix("images.")


def latency_steps(latency_ms: float, fps: float) -> int:
    """Whole steps, rounded up. Float noise must not turn an exact multiple into one step more."""
    return math.ceil(round(latency_ms * fps / 1000, 9))


def hold_action(description: Description, last: Floats | None, time_step: TimeStep) -> Floats:
    """The action that keeps the robot where it is, given the last one applied (None at step 0)."""
    names = description.action.names
    if description.control_mode == "delta":
        still = np.zeros(len(names), np.float32)
        return still if last is None else np.where([description.is_gripper(name) for name in names], last, still)
    if last is not None:
        return last
    state = dict(zip(description.state_names, time_step.vectors.get(STATE, ()), strict=False))
    if all(name in state or description.is_gripper(name) for name in names):
        return np.array([state.get(name, 0.0) for name in names], np.float32)
    raise UsageError(
        f"Cannot hold {description.benchmark} still at step 0: its action ({', '.join(names)}) is a target, "
        f"but its state ({', '.join(state) or 'none'}) has no components of those names."
    )
