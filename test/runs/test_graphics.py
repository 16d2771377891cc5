"""Which device draws, and the savings in drawing that must change no pixel."""

import os
from contextlib import ExitStack

import numpy as np
import pytest
from harness import Process

from lerobot_sim_ros.core.episode.records import EpisodeKey
from lerobot_sim_ros.sim.benchmarks import libero
from lerobot_sim_ros.sim.mujoco import graphics


def _draw_beside_a_gpu_without_its_driver(devices):
    from lerobot_sim_ros.jobs.dispatch.advice import SpeedAdvice

    graphics.DEVICES = devices
    (devices / "nvidia0").touch()
    graphics.choose_device(0)
    assert graphics.cuda_ordinals() == [None] and graphics.DEVICE_VARIABLE not in os.environ
    SpeedAdvice("").on_sim_ready(_simulator({"type": "metaworld", "task": "reach-v3"}).description)


@pytest.mark.skipif(any(graphics.DEVICES.glob("nvidia[0-9]*")), reason="it needs Mesa's renderer to be the only one")
def test_software_drawing_beside_a_gpu_is_warned_of(tmp_path):
    assert "rendered by llvmpipe" in Process(_draw_beside_a_gpu_without_its_driver, tmp_path).wait()


def _simulator(flags):
    from lerobot_sim_ros.cli.resolving.benchmark import resolve_env
    from lerobot_sim_ros.sim.opening import open_simulator

    return open_simulator(resolve_env(flags).benchmark)


def _reset_after_an_episode_and_when_new(flags):
    simulator = _simulator(flags)
    first, second = (EpisodeKey(*simulator.description.tasks[0], index, index) for index in range(2))
    random, width = np.random.default_rng(0), simulator.description.width
    simulator.reset(first, True)
    for _ in range(30):
        simulator.step(random.uniform(-1, 1, width).astype(np.float32), False)
    env, kept = simulator.env, simulator.reset(second, True)
    assert simulator.env is env
    simulator.close()
    libero.KeptScene = ExitStack  # This restores robosuite's own behaviour.
    new = simulator.reset(second, True)
    simulator.close()
    assert kept.digest() == new.digest() and all(
        np.array_equal(kept.images[name], new.images[name]) for name in new.images
    )


@pytest.mark.parametrize(
    "flags",
    [{"type": "metaworld", "task": "push-v3"}, {"type": "libero", "task": "libero_goal", "task_ids": "[0]"}],
    ids=["push-v3", "libero"],
)
def test_a_kept_simulator_starts_an_episode_as_a_new_one_does(flags):
    # robosuite itself would take these GPU numbers for EGL's, which has only one device here.
    Process(_reset_after_an_episode_and_when_new, flags, env={"CUDA_VISIBLE_DEVICES": "2,3"}).wait()
