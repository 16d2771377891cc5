"""A sim node as one of lerobot's simulator integrations."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

from ..ros.gym_env import RosSimEnv, read_description

_describe = cache(read_description)


def env_fns(
    task: str, n_envs: int, namespace: str, timeout_s: float
) -> dict[str, dict[int, list[Callable[[], RosSimEnv]]]]:
    """For each suite and task id, a function that connects to the sim."""
    if n_envs != 1:
        raise ValueError(f"A sim node serves one client, not {n_envs}. Pass --eval.batch_size=1.")
    return {
        suite: {task_id: [partial(RosSimEnv, namespace, suite, task_id, timeout_s)] for task_id in task_ids}
        for suite, task_ids in _describe(namespace, timeout_s).suites.items()
    }


def sim_settings(task: str, namespace: str, timeout_s: float) -> dict[str, Any]:
    """What lerobot would otherwise take from its own config: here the sim says it."""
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
    """A sim node's observations have LeRobot's keys already."""
    return dict(observation)
