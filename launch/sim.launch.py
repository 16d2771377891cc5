"""Starts a standalone sim. The launch arguments are the flags of `lerobot-sim-ros sim`.

ros2 launch lerobot_sim_ros sim.launch.py env.type:=pusht
"""

import runpy
from pathlib import Path

from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return runpy.run_path(str(Path(__file__).with_name("shared.py")))["launch_description"]("sim")
