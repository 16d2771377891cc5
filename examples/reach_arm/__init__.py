"""A user's own benchmark. The sim node imports this file alone, so nothing here may import torch."""

import gymnasium

gymnasium.register("reach_arm/Reach-v0", entry_point="reach_arm.env:ReachEnv", max_episode_steps=60)
