"""Registers an example of a custom benchmark. The sim node imports this file, so it must not import torch."""

import gymnasium

gymnasium.register("reach_arm/Reach-v0", entry_point="reach_arm.env:ReachEnv", max_episode_steps=60)
