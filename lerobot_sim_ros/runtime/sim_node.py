"""Plays actions through a temporary sim node.

The `check` command uses this to verify that a benchmark behaves the same over ROS as when it is stepped directly.
"""

import uuid
from collections.abc import Sequence
from contextlib import closing

import numpy as np

from ..core.benchmark import Benchmark
from ..core.episode.records import EpisodeKey, Floats, TimeStep
from ..core.run.spec import BenchmarkSpec, RunSpec
from ..ros.gym_env import RosSimEnv
from ..ros.nodes import sim
from ..ros.parameters import to_parameters
from .plan import NodeSpec, Plan
from .processes import Graph


def play_through_ros(benchmark: Benchmark, key: EpisodeKey, actions: Sequence[Floats]) -> list[TimeStep]:
    """Start a sim node, play the actions in one episode, and return the time steps that a ROS client receives.

    The first time step is that of the reset, and one follows for each action.
    """
    namespace = f"/check_{uuid.uuid4().hex[:8]}"
    # `check` tests the fps separately, and the actions come from `check` itself, so their units need no test.
    run = RunSpec(BenchmarkSpec(benchmark), allowed=("fps", "units"))
    config = sim.Config(run, run_id="check", await_agent=True)
    plan = Plan([NodeSpec("sim", namespace, to_parameters(config))])
    with closing(Graph(plan)), closing(RosSimEnv(namespace, key.suite, key.task_id)) as env:
        first, _ = env.reset(seed=key.seed, options={"episode_index": key.episode_index})
        steps = [(first, 0.0, False, False, {"is_success": False}), *map(env.step, actions)]
    time_steps = []
    for observation, reward, terminated, truncated, info in steps:
        images = {camera.name: observation.pop(camera.name) for camera in env.description.cameras}
        vectors = {name: np.ravel(values) for name, values in observation.items()}
        time_steps.append(TimeStep(vectors, images, "", reward, terminated, truncated, info["is_success"]))
    return time_steps
