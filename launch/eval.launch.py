"""Runs an evaluation. The launch arguments are the flags of `lerobot-sim-ros eval`.

ros2 launch lerobot_sim_ros eval.launch.py env.type:=pusht policy.path:=CHECKPOINT
"""

import runpy
from pathlib import Path

from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return runpy.run_path(str(Path(__file__).with_name("shared.py")))["launch_description"]("eval")
