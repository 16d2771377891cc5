"""Implements lerobot's simulator integration interface for a running sim node."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

from ..ros.gym_env import RosSimEnv, read_description

_describe = cache(read_description)


def env_fns(
    task: str, n_envs: int, namespace: str, timeout_s: float
) -> dict[str, dict[int, list[Callable[[], RosSimEnv]]]]:
    """Return the functions that create lerobot's envs, by task suite and task id. Each env connects to the sim node."""
    if n_envs != 1:
        raise ValueError(f"{n_envs} envs were requested, but a sim node serves only one. Pass --eval.batch_size=1.")
    return {
        suite: {task_id: [partial(RosSimEnv, namespace, suite, task_id, timeout_s)] for task_id in task_ids}
        for suite, task_ids in _describe(namespace, timeout_s).suites.items()
    }


def sim_settings(task: str, namespace: str, timeout_s: float) -> dict[str, Any]:
    """Return the sim node's fps, control mode, robot type, and state and action names.

    lerobot uses these values instead of those in its own env config.
    """
    description = _describe(namespace, timeout_s)
    return {
        "fps": int(description.fps) if description.fps.is_integer() else description.fps,
        "control_mode": description.control_mode,
        "semantics": description.semantics,
        "state_names": description.state_names,
        "action_names": description.action.names,
        "robot_type": description.robot_type,
    }


def canonical_observation(observation: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of the observation, which already uses LeRobot's feature names and needs no conversion."""
    return dict(observation)
