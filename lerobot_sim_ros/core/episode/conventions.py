"""Interprets a benchmark's feature names, component names and control mode, without knowing any specific benchmark."""

import math

import numpy as np

from ..errors import UsageError
from ..manifest import target_frame_turn
from .description import STATE, Description
from .records import Floats, TimeStep

EEF_POSITION = ("eef.x", "eef.y", "eef.z")
EEF_ROTATION = ("eef.axis_angle.x", "eef.axis_angle.y", "eef.axis_angle.z")
EEF_DELTAS = tuple(name.replace("eef.", "eef.delta.") for name in (*EEF_POSITION, *EEF_ROTATION))


def camera_name(key: str) -> str:
    """Extract the camera's name from a feature name, such as `top` from `observation.images.top`."""
    return key.removeprefix("observation.").removeprefix("images.")


def latency_steps(latency_ms: float, fps: float) -> int:
    """Convert a latency to a number of steps, rounding up. Float error never adds a step to an exact multiple."""
    return math.ceil(round(latency_ms * fps / 1000, 9))


def hold_action(description: Description, last: Floats | None, time_step: TimeStep) -> Floats:
    """Return the action that keeps the robot where it is. `last` is the last applied action, or None at step 0."""
    names = description.action.names
    if description.control_mode == "delta":
        still = np.zeros(len(names), np.float32)
        return still if last is None else np.where([description.is_gripper(name) for name in names], last, still)
    if last is not None:
        return last
    state = dict(zip(description.state_names, time_step.vectors.get(STATE, ()), strict=False))
    if not all(name in state or description.is_gripper(name) for name in names):
        raise UsageError(
            f"Cannot hold {description.benchmark} still at step 0 while it waits for an action. That needs the "
            f"current value of each action component ({', '.join(names)}), but the state has: "
            f"{', '.join(state) or 'nothing'}."
        )
    if description.control_mode == "eef_pose" and (degrees := target_frame_turn(description.benchmark)):
        from scipy.spatial.transform import Rotation

        hand = Rotation.from_rotvec([state[name] for name in EEF_ROTATION])
        target = hand * Rotation.from_euler("z", degrees, degrees=True)
        state |= dict(zip(EEF_ROTATION, target.as_rotvec(), strict=True))
    return np.array([state.get(name, 0.0) for name in names], np.float32)
