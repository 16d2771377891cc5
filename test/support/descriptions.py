"""Describes benchmarks without running them, and opens their simulators without ROS."""

from contextlib import closing

import numpy as np
from harness import (
    ROOT,
    read_json,
)

from lerobot_sim_ros.cli.resolving.benchmark import resolve_env
from lerobot_sim_ros.core.episode.description import STATE, Description, Feature
from lerobot_sim_ros.sim.opening import open_simulator


def described(benchmark):
    """Return the description to which test_golden.py holds the real simulator. LIBERO's cameras are 128 x 128."""
    golden = read_json(ROOT / "test/golden" / benchmark / "conventions.json")
    del golden["mirrored"], golden["states"]
    low, high = np.tile(
        [[0.0], [512.0]] if benchmark == "pusht" else [[-1.0], [1.0]], golden["action"]["shape"]
    ).tolist()
    rest = {"action_low": low, "action_high": high, "suites": {"any": [0]}, "max_episode_steps": 9}
    return Description.from_json({"benchmark": benchmark, **golden, **rest})


def description(mode, names, low, high):
    vector = Feature(STATE, "float32", (len(names),), names)
    bounds = (low,) * len(names), (high,) * len(names)
    return Description("", "", "", 1000, mode, (vector,), vector, *bounds, {}, 100)


PUSHT_DESCRIPTION = description("position", ("agent.x", "agent.y"), 0, 512)
METAWORLD_DESCRIPTION = description("delta", ("eef.delta.x", "eef.delta.y", "eef.delta.z", "gripper.command"), -1, 1)


def simulator_of(privileged=False, **flags):
    """Return a context manager that opens the simulator of these `--env.*` flags in this process."""
    return closing(open_simulator(resolve_env(flags).benchmark, privileged))
