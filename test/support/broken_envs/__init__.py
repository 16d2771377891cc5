"""This plugin breaks the example arm on purpose, in one way at a time."""

import gymnasium

gymnasium.register("broken_envs/Arm-v0", entry_point="broken_envs.env:BrokenArm", max_episode_steps=12)
gymnasium.register("broken_envs/Endless-v0", entry_point="broken_envs.env:BrokenArm")
