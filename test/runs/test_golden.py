"""Conventions that datasets and checkpoints rely on. If a dependency changes one, see docs/adding-a-benchmark.md."""

import numpy as np
import pytest
from harness import ROOT, Process, as_flags, read_json

from lerobot_sim_ros.core.manifest import local_benchmarks


def conventions(name):
    from lerobot_sim_ros.cli.resolving.benchmark import resolve_env
    from lerobot_sim_ros.core.episode.description import STATE
    from lerobot_sim_ros.core.episode.records import EpisodeKey
    from lerobot_sim_ros.sim.opening import open_simulator

    entry = local_benchmarks().get(name)
    flags = as_flags("", entry.smoke if entry else {"discover_packages_path": name})
    simulator = open_simulator(resolve_env({"type": name, **dict(flag[2:].split("=", 1) for flag in flags)}).benchmark)
    description = simulator.description
    first = simulator.reset(EpisodeKey(*description.tasks[0], 0, 1000), True)
    low, high = np.array([description.action_low, description.action_high])
    action = (low + (high - low) * np.linspace(0.3, 0.8, len(low))).astype(np.float32)
    states = [first.vectors[STATE], *(simulator.step(action, False).vectors[STATE] for _ in range(3))]
    cameras = [simulator.calibrate(image) for image in simulator.step(action, True).images.values()]
    simulator.close()
    stored = description.to_json()
    return {
        **{key: stored[key] for key in ("robot_type", "fps", "control_mode", "semantics", "features", "action")},
        "mirrored": [camera and bool(camera.intrinsics[0, 0] < 0) for camera in cameras],
        "states": np.round(np.float64([states[0], states[-1]]), 4).tolist(),
    }


def _compare(name):
    now, golden = conventions(name), read_json(ROOT / "test/golden" / name / "conventions.json")
    np.testing.assert_allclose(now.pop("states"), golden.pop("states"), atol=2e-3)  # This catches a changed order.
    assert now == golden, now


@pytest.mark.parametrize("name", [*local_benchmarks(), "reach_arm"])
def test_names_order_and_rate_are_as_they_were(name):
    Process(_compare, name).wait()
