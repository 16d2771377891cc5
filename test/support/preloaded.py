"""Imports what most test processes need, once, in the server from which harness.py forks them.

MuJoCo must not be imported here, because it chooses its OpenGL backend and device as it is imported.
"""

import gc
import importlib

MODULES = [
    "lerobot.scripts.lerobot_eval",
    "lerobot.policies.act.modeling_act",
    "lerobot.policies.diffusion.modeling_diffusion",
    "perf.checkpoints",
    "gym_pusht.envs",
    "rosidl_parser.parser",
    "lerobot_sim_ros.cli.handlers.runs",
    "lerobot_sim_ros.ros.nodes.director",
    "lerobot_sim_ros.ros.nodes.evaluator",
    "lerobot_sim_ros.ros.nodes.policy",
    "lerobot_sim_ros.ros.nodes.recorder",
    "harness",
    "pytest",
]

gc.disable()
for name in MODULES:
    importlib.import_module(name)
importlib.import_module("lerobot_sim_ros.storage.bags.codec").typestore()
# A fork that swept these objects would copy every page that holds one. The threshold is the installed program's.
gc.freeze()
gc.set_threshold(200_000)
gc.enable()
