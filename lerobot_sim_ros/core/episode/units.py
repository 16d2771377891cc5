"""Finds values that are in other units than a benchmark's, such as degrees for radians.

The rules look for an order of magnitude in most components, so a policy that overshoots its bounds still runs.
Grippers are left out, since each has a unit of its own. Each function returns the problem, or nothing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .description import STATE, Description

type Values = NDArray[np.floating]  # one for each component

TARGET_OVERSHOOT = 5.0  # in half widths of the bounds, from their middle; ALOHA's targets reach 2 and RoboMME's 3
STEP_OVERSHOOT = 25.0  # the same under delta control, where Meta-World's experts command far more than is applied
LARGEST_DEGREES = 360.0
FEWEST_STEPS = 20
LISTED = 4


@dataclass(frozen=True)
class Spread:
    """Where each component lay in a policy's training data."""

    usual: tuple[Values, Values]  # most values lie between these
    whole: tuple[Values, Values]
    is_sure: bool  # `whole` is the true range of many frames


def trained_action_problem(description: Description, spread: Spread, is_relative: bool) -> str:
    """Compare the actions of training with the benchmark's bounds. `is_relative`: they are offsets from the state."""
    (low, high), counts = spread.usual, _counted(description, description.action.names, description.width)
    limit = STEP_OVERSHOOT if description.control_mode == "delta" else TARGET_OVERSHOOT
    wrong = counts & (np.maximum(_overshoot(description, low), _overshoot(description, high)) > limit)
    if not _is_most(wrong, counts):
        moving, size = counts & (high > low), np.abs(_bounds(description)).max(axis=0)
        is_angle = [description.unit_of(name) not in ("radians", "metres") for name in _names(description)]
        is_tiny = np.maximum(abs(low), abs(high)) <= np.minimum(np.pi, size / 30)
        wrong = moving & is_tiny & is_angle & (size >= 50) & (size <= 2 * LARGEST_DEGREES)
        if is_relative or description.control_mode != "position" or not (wrong.any() and wrong[moving].all()):
            return ""
    shown = [f"{a:.3g} to {b:.3g}" for a, b in zip(low, high, strict=True)]
    return (
        f"The checkpoint's statistics do not fit the bounds of {description.benchmark}, so its units may differ, as "
        f"degrees and radians do. Its actions in training: {_against_bounds(description, wrong, shown)}."
    )


def trained_state_problem(description: Description, start: Values, spread: Spread) -> str:
    """Compare the states of training with the state that an episode starts in."""
    (low, high), counts = spread.whole, _counted(description, description.state_names, start.size)
    counts &= high > low
    nearest = np.clip(start, low, high)
    gap, size = abs(start - nearest), float(np.linalg.norm(start[counts]))
    wrong = counts & (gap > (0.25 if spread.is_sure else 3.0) * (high - low))
    farthest, closest = (float(np.linalg.norm(each[counts])) for each in (np.maximum(abs(low), abs(high)), nearest))
    if size > max(10 * farthest, np.pi) or closest > max(10 * size, np.pi):
        wrong = counts & (gap > 0)
    elif 2 * wrong.sum() <= counts.sum():
        return ""
    names = description.state_names or [f"state {index}" for index in range(start.size)]
    details = [f"{names[i]} is {start[i]:.3g}, against {low[i]:.3g} to {high[i]:.3g}" for i in np.flatnonzero(wrong)]
    return (
        f"{description.benchmark} starts far outside the checkpoint's statistics, so its units or its zero may "
        f"differ, as degrees and radians do: {'; '.join(details[:LISTED])}."
    )


def target_problem(description: Description, action: Values, who: str, in_any: bool = False) -> str:
    """Find targets that look like degrees or percent, in most components or `in_any`."""
    counts = _counted(description, description.action.names, description.width)
    wrong = counts & (_overshoot(description, action) > TARGET_OVERSHOOT) & (abs(action) <= LARGEST_DEGREES)
    if description.control_mode != "position" or not (wrong.any() if in_any else _is_most(wrong, counts)):
        return ""
    return (
        f"{who} sends targets far outside the bounds of {description.benchmark}, so its units may differ, as degrees "
        f"and radians do: {_against_bounds(description, wrong, [f'{value:.3g}' for value in action])}."
    )


def episode_problem(description: Description, actions: Sequence[Values], start: Mapping[str, Values]) -> str:
    """Judge an episode's targets, apart from the first ones, with which an agent may hold until it has inferred."""
    if not actions:
        return ""
    problem = target_problem(description, np.median(actions[len(actions) // 2 :], axis=0), "The agent")
    if problem or len(actions) < FEWEST_STEPS:
        return problem
    # A sound agent may well end near zero, but it does not get there from far away in one step.
    moves = np.array(actions)[(np.array(actions) != actions[0]).any(axis=1)]
    largest = np.abs(moves if len(moves) else actions).max(axis=0)
    return small_target_problem(description, largest, start, "The agent")


def small_target_problem(description: Description, action: Values, vectors: Mapping[str, Values], who: str) -> str:
    """Find targets that look like radians or normalised values, for a robot whose start `vectors` are far larger."""
    state = dict(zip(description.state_names, vectors.get(STATE, ()), strict=False))
    start = np.array([state.get(name, 0.0) for name in _names(description)])
    counts = _counted(description, description.action.names, description.width)
    largest, pose = abs(action[counts]).max(initial=0), abs(start[counts]).max(initial=0)
    if description.control_mode != "position" or not (0 < largest <= np.pi and pose > 10 * np.pi):
        return ""
    return (
        f"{who} sends targets of {largest:.3g} at most, but {description.benchmark} starts at up to {pose:.3g}. So its "
        "units may differ, as radians and degrees do, or its actions may still be normalised."
    )


def _names(description: Description) -> list[str]:
    return list(description.action.names) or [f"action {index}" for index in range(description.width)]


def _counted(description: Description, names: Sequence[str], width: int) -> NDArray[np.bool_]:
    return np.array([not description.is_gripper(name) for name in names] or [True] * width)


def _is_most(wrong: NDArray[np.bool_], counts: NDArray[np.bool_]) -> bool:
    return bool(wrong.any() and 2 * wrong.sum() >= counts.sum())


def _bounds(description: Description) -> Values:
    """Return the low and high bounds. An angle in radians that has none lies within half a turn."""
    bounds = np.array([description.action_low, description.action_high], np.float64)
    is_radians = [description.unit_of(name) == "radians" for name in _names(description)]
    return np.where(np.isinf(bounds) & is_radians, [[-np.pi], [np.pi]], bounds)


def _overshoot(description: Description, values: Values) -> Values:
    """Return the distance from the middle of the bounds, in half widths. It is NaN where a bound is missing."""
    low, high = _bounds(description)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where(high > low, abs(values - (low + high) / 2) / ((high - low) / 2), np.nan)


def _against_bounds(description: Description, wrong: NDArray[np.bool_], shown: list[str]) -> str:
    names, (low, high) = _names(description), _bounds(description)
    details = [f"{names[i]} is {shown[i]}, with bounds of {low[i]:.3g} to {high[i]:.3g}" for i in np.flatnonzero(wrong)]
    return "; ".join(details[:LISTED])
