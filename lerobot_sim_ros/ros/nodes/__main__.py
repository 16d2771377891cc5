"""`python -m lerobot_sim_ros.ros.nodes NODE --ros-args …`, for installs that have no `ros2 run`."""

import gc
import sys

from . import run_node

code = run_node(sys.argv[1], sys.argv[2:])
gc.freeze()  # or the interpreter sweeps every object on its way out, while the run waits for this node
sys.exit(code)
