"""Each benchmark's adapter knows its rate and its scenes."""

from contextlib import closing

import numpy as np
import pytest

from lerobot_sim_ros.core.benchmark import Benchmark
from lerobot_sim_ros.core.episode.records import EpisodeKey
from lerobot_sim_ros.sim.benchmarks import adapter_for, recording_defaults
from lerobot_sim_ros.sim.opening import open_simulator


def test_pusht_steps_at_the_rate_that_we_say():
    """`check` measures the MuJoCo benchmarks."""

    settings = {
        "type": "gym",
        "task": "PushT-v0",
        "kwargs": {"gym_id": "gym_pusht/PushT-v0", "gym_kwargs": {"obs_type": "pixels_agent_pos"}},
    }
    with closing(open_simulator(Benchmark("pusht", settings))) as simulator:
        simulator.reset(EpisodeKey("PushT-v0", 0, 0, 0), False)
        seconds = []
        simulator.adapter.env.unwrapped.space.step = seconds.append
        simulator.step(np.float32([9, 9]), False)
        assert 1 / sum(seconds) == pytest.approx(simulator.adapter.physics_hz())


def test_libero_keeps_only_rates_that_divide_its_physics():
    def rate(fps):
        return adapter_for({"type": "libero", "kwargs": {"gym_kwargs": {"control_freq": fps}}}).physics_hz()

    assert [rate(fps) for fps in (10, 20, 30, 50)] == pytest.approx([10, 20, 31.25, 50])


def test_robomme_has_one_scene_for_each_task_id_and_records_no_test_scene():
    adapter = adapter_for({"type": "robomme", "kwargs": {}})
    assert "ignores the seed" in adapter.repeated_starts(2) and not adapter.repeated_starts(1)
    assert recording_defaults("robomme") == {"dataset_split": "train"}
