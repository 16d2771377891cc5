"""Noise has its stated size, in the units of each component."""

from dataclasses import replace

import numpy as np
import pytest
from descriptions import described, simulator_of

from lerobot_sim_ros.core.benchmark import Benchmark
from lerobot_sim_ros.core.episode.components import checked_components
from lerobot_sim_ros.core.episode.description import STATE
from lerobot_sim_ros.core.episode.records import EpisodeKey
from lerobot_sim_ros.core.errors import UsageError
from lerobot_sim_ros.sim.benchmarks.aloha import Aloha
from lerobot_sim_ros.sim.conditions.noise import Noise


def test_noise_goes_by_declared_roles_and_units():
    def noise(components):
        benchmark = replace(described("aloha"), simulator=Benchmark(components=components))
        return Noise(benchmark, 1.0, 0, {"action_noise": 3}).applied(0, np.zeros(14, np.float32))

    in_radians = noise(Aloha({}).components())
    assert np.flatnonzero(in_radians == 0).tolist() == [6, 13]
    assert noise({"joint_0.pos": {"unit": "degrees"}})[0] == pytest.approx(np.degrees(in_radians[0]))
    for wrong in ({"jaw": {}}, {"a": {"role": "hand"}}, {"a": {"units": "degrees"}}, {"a": "gripper"}):
        with pytest.raises(UsageError, match="component"):
            checked_components(wrong, ["a"])


def _noisy_steps():
    action, played = np.array([250, 250], np.float32), {}
    with simulator_of(type="pusht") as simulator:
        for name in ("", "image_noise:2", "state_noise:2", "action_noise:2"):
            key = EpisodeKey("PushT-v0", 0, 0, 5, condition=name)
            played[name] = [simulator.reset(key, True), *(simulator.step(action, True) for _ in range(100))]
        simulator.reset(replace(key, condition="image_noise:2"), False)
        played["one frame"] = [simulator.step(action, step == 2) for step in range(3)]
    return played


def test_noise_has_its_stated_size_and_does_not_depend_on_what_is_drawn():
    played = _noisy_steps()
    frames = {
        name: steps[-1 if name == "one frame" else 3].images["observation.image"] for name, steps in played.items()
    }
    grey = (frames[""] > 60) & (frames[""] < 200)
    assert np.std(frames["image_noise:2"][grey] - frames[""][grey].astype(float)) == pytest.approx(15, rel=0.1)
    assert np.array_equal(frames["one frame"], frames["image_noise:2"])
    assert np.array_equal(frames["state_noise:2"], frames[""])
    states = {name: np.array([step.vectors[STATE] for step in steps]) for name, steps in played.items()}
    assert np.std(states["state_noise:2"] - states[""]) == pytest.approx(5, rel=0.15)
    assert np.std([step.applied_action for step in played["action_noise:2"][1:]]) == pytest.approx(5, rel=0.15)
    assert not np.array_equal(states["action_noise:2"], states[""]) and not played[""][1].applied_action.size
