"""Gives the example arm a robot profile, and computes the episodes that timer_node.py must have on it."""

import math
import shlex
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
from harness import ARM, UNTIMED, elsewhere
from ruamel.yaml import YAML

SCALE, OFFSET = 0.04, 0.1
PROFILE = {
    "joints": {"yaw": "waist", "elbow": {"name": "finger", "scale": SCALE, "offset": OFFSET}},
    "joint_states": "/robot/joint_states",
    "cameras": {"front": "/camera/image_raw"},
    "controllers": {
        "/arm": {"type": "joint_trajectory", "joints": ["waist", "shoulder"]},
        "/hand": {"type": "gripper", "joints": ["finger"], "every_tick": True},
    },
    "reset_service": "/deployment/reset",
}
STEPS = 8


def profile_flag(folder, profile=PROFILE, **changes):
    path = folder / "robot.yaml"
    YAML().dump({**profile, **changes}, path)
    return f"--robot_profile={path}"


def node_words(*options, sim_time=True):
    script = Path(__file__).with_name("timer_node.py")
    return [sys.executable, str(script), *options, "--ros-args", "-p", f"use_sim_time:={sim_time}"]


def node_flag(*options, **ros):
    return f"--agent_command={shlex.join(node_words(*options, **ros))}"


def eval_flags(folder, n_episodes=2, timed=False):
    return [
        "eval",
        *ARM,
        *[UNTIMED] * (not timed),
        f"--eval.n_episodes={n_episodes}",
        f"--eval.max_episode_steps={STEPS}",
        f"--output_dir={folder}",
    ]


def stepped_directly(seeds, hz=20, camera_hz=None):
    """Return each episode's actions when `timer_node.policy` drives the env directly, without ROS or this package."""
    return elsewhere(_episodes, seeds, hz, camera_hz)


def _episodes(seeds, *rates):
    return [_episode(seed, *rates) for seed in seeds]


def _episode(seed, hz, camera_hz):
    from reach_arm.env import FPS, ReachEnv
    from timer_node import policy

    env = ReachEnv()
    observation, _ = env.reset(seed=seed)
    actions, tick, frames = [], 0, 0
    for step in range(STEPS):
        while Fraction(tick, hz) <= Fraction(step, FPS):
            if frames <= math.floor(Fraction(tick * (camera_hz or hz), hz)):
                frames, pixels = frames + 1, observation["pixels"]["front"].tobytes()
            *arm, elbow = observation["agent_pos"].tolist()
            *targets, finger = policy(pixels, [*arm, OFFSET + SCALE * elbow], tick)
            tick += 1
        actions.append(np.float32([*targets, (finger - OFFSET) / SCALE]))
        observation, *_ = env.step(actions[-1])
    env.close()
    return np.concatenate(actions).tobytes()
