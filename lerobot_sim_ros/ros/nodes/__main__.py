"""`python -m lerobot_sim_ros.ros.nodes NODE --ros-args …`, for installs that have no `ros2 run`."""

import sys

from . import run_node

sys.exit(run_node(sys.argv[1], sys.argv[2:]))
