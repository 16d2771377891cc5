"""Runs `python -m lerobot_sim_ros.ros.nodes NODE --ros-args …`, for installations that have no `ros2 run`."""

import gc
import sys

from . import run_node

code = run_node(sys.argv[1], sys.argv[2:])
gc.freeze()  # Skip the garbage collection at exit, which would keep the run waiting for this node.
sys.exit(code)
