"""Detects states and actions that are in different units than the benchmark's, such as degrees instead of radians.

The checks look for an error of an order of magnitude in most components, so that a policy that merely overshoots its
bounds still runs. Grippers are ignored, because each has its own unit. Each public function returns a description of
the problem, or "" if it finds none.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .description import STATE, Description

type Values = NDArray[np.floating]  # One value for each component.

# A target may be this far from the middle of its bounds, where 1 is at a bound. ALOHA reaches 2 and RoboMME 3.
TARGET_OVERSHOOT = 5.0
# This is the same limit under delta control, where Meta-World's experts command far more than is applied.
STEP_OVERSHOOT = 25.0
LARGEST_DEGREES = 360.0
FEWEST_STEPS = 20  # A shorter episode is not checked for targets that are too small.
LISTED = 4  # The most components that a message lists.


@dataclass(frozen=True)
class Spread:
    """Holds the range that each component of a state or an action had in a policy's training data."""

    usual: tuple[Values, Values]  # The low and high values between which most of the data lies.
    whole: tuple[Values, Values]
    is_sure: bool  # True if `whole` is the exact range, and was measured on many frames.


def trained_action_problem(description: Description, spread: Spread, is_relative: bool) -> str:
    """Return a message if a policy's training actions seem to be in different units than the benchmark's, or else "".

    The actions are compared with the benchmark's bounds. Set `is_relative` if they are offsets from the state.
    """
    (low, high), checked = spread.usual, _checked_mask(description, description.action.names, description.width)
    limit = STEP_OVERSHOOT if description.control_mode == "delta" else TARGET_OVERSHOOT
    wrong = checked & (np.maximum(_overshoot(description, low), _overshoot(description, high)) > limit)
    if not _is_most(wrong, checked):
        moving, size = checked & (high > low), np.abs(_bounds(description)).max(axis=0)
        is_angle = [description.unit_of(name) not in ("radians", "metres") for name in _names(description)]
        is_tiny = np.maximum(abs(low), abs(high)) <= np.minimum(np.pi, size / 30)
        wrong = moving & is_tiny & is_angle & (size >= 50) & (size <= 2 * LARGEST_DEGREES)
        if is_relative or description.control_mode != "position" or not (wrong.any() and wrong[moving].all()):
            return ""
    shown = [f"{a:.3g} to {b:.3g}" for a, b in zip(low, high, strict=True)]
    return (
        f"The checkpoint's statistics do not fit the bounds of {description.benchmark}, so it may use different units, "
        f"such as degrees instead of radians. Its actions in training: {_list_with_bounds(description, wrong, shown)}."
    )


def trained_state_problem(description: Description, start: Values, spread: Spread) -> str:
    """Return a message if an episode's start state lies far outside a policy's training states, or else ""."""
    (low, high), checked = spread.whole, _checked_mask(description, description.state_names, start.size)
    checked &= high > low
    nearest = np.clip(start, low, high)
    gap, size = abs(start - nearest), float(np.linalg.norm(start[checked]))
    wrong = checked & (gap > (0.25 if spread.is_sure else 3.0) * (high - low))
    farthest, closest = (float(np.linalg.norm(each[checked])) for each in (np.maximum(abs(low), abs(high)), nearest))
    if size > max(10 * farthest, np.pi) or closest > max(10 * size, np.pi):
        wrong = checked & (gap > 0)
    elif 2 * wrong.sum() <= checked.sum():
        return ""
    names = description.state_names or [f"state {index}" for index in range(start.size)]
    details = [f"{names[i]} is {start[i]:.3g} (training: {low[i]:.3g} to {high[i]:.3g})" for i in np.flatnonzero(wrong)]
    return (
        f"{description.benchmark} starts far outside the checkpoint's statistics, so the checkpoint may use a "
        f"different zero point or different units, such as degrees instead of radians: {'; '.join(details[:LISTED])}."
    )


def target_problem(description: Description, action: Values, who: str, in_any: bool = False) -> str:
    """Return a message if position targets are so large that they look like degrees or percent, or else "".

    At least half of the components must be too large, or only one if `in_any` is set. `who` names the sender.
    """
    checked = _checked_mask(description, description.action.names, description.width)
    wrong = checked & (_overshoot(description, action) > TARGET_OVERSHOOT) & (abs(action) <= LARGEST_DEGREES)
    if description.control_mode != "position" or not (wrong.any() if in_any else _is_most(wrong, checked)):
        return ""
    shown = [f"{value:.3g}" for value in action]
    return (
        f"{who} sends targets far outside the bounds of {description.benchmark}, so it may use different units, "
        f"such as degrees instead of radians: {_list_with_bounds(description, wrong, shown)}."
    )


def episode_problem(description: Description, actions: Sequence[Values], start: Mapping[str, Values]) -> str:
    """Return a message if the position targets of an episode seem to be in the wrong units, or else "".

    The first actions are ignored, because an agent may hold still until its first inference has finished. `start` holds
    the vector observations of step 0.
    """
    if not actions:
        return ""
    problem = target_problem(description, np.median(actions[len(actions) // 2 :], axis=0), "The agent")
    if problem or len(actions) < FEWEST_STEPS:
        return problem
    # A correct agent may end near zero, but it does not jump there from far away in one step.
    moves = np.array(actions)[(np.array(actions) != actions[0]).any(axis=1)]
    largest = np.abs(moves if len(moves) else actions).max(axis=0)
    return small_target_problem(description, largest, start, "The agent")


def small_target_problem(description: Description, action: Values, vectors: Mapping[str, Values], who: str) -> str:
    """Return a message if position targets are so small that they seem to be in the wrong units, or else "".

    An example is radians or normalised values that are sent to a robot which works in degrees. `vectors` are the
    observations of step 0, and `who` names the sender of the action.
    """
    state = dict(zip(description.state_names, vectors.get(STATE, ()), strict=False))
    start = np.array([state.get(name, 0.0) for name in _names(description)])
    checked = _checked_mask(description, description.action.names, description.width)
    largest, pose = abs(action[checked]).max(initial=0), abs(start[checked]).max(initial=0)
    if description.control_mode != "position" or not (0 < largest <= np.pi and pose > 10 * np.pi):
        return ""
    return (
        f"{who} sends targets of {largest:.3g} at most, but {description.benchmark} starts at positions of up to "
        f"{pose:.3g}. The targets may be in different units, such as radians instead of degrees, or still normalised."
    )


def _names(description: Description) -> list[str]:
    return list(description.action.names) or [f"action {index}" for index in range(description.width)]


def _checked_mask(description: Description, names: Sequence[str], width: int) -> NDArray[np.bool_]:
    """Return a mask of the components whose units are checked, which is all but the grippers."""
    return np.array([not description.is_gripper(name) for name in names] or [True] * width)


def _is_most(wrong: NDArray[np.bool_], checked: NDArray[np.bool_]) -> bool:
    return bool(wrong.any() and 2 * wrong.sum() >= checked.sum())


def _bounds(description: Description) -> Values:
    """Return the action's low and high bounds. An unbounded angle in radians gets the bounds -π and π."""
    bounds = np.array([description.action_low, description.action_high], np.float64)
    is_radians = [description.unit_of(name) == "radians" for name in _names(description)]
    return np.where(np.isinf(bounds) & is_radians, [[-np.pi], [np.pi]], bounds)


def _overshoot(description: Description, values: Values) -> Values:
    """Return each value's distance from the middle of its action bounds, in half widths, or NaN if it is unbounded."""
    low, high = _bounds(description)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where(high > low, abs(values - (low + high) / 2) / ((high - low) / 2), np.nan)


def _list_with_bounds(description: Description, wrong: NDArray[np.bool_], shown: list[str]) -> str:
    names, (low, high) = _names(description), _bounds(description)
    details = [f"{names[i]} is {shown[i]}, with bounds of {low[i]:.3g} to {high[i]:.3g}" for i in np.flatnonzero(wrong)]
    return "; ".join(details[:LISTED])
