"""Records a dataset. The launch arguments are the flags of `lerobot-sim-ros record`.

ros2 launch lerobot_sim_ros record.launch.py robot.env.type:=pusht agent:=random dataset.repo_id:=me/push
"""

import runpy
from pathlib import Path

from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return runpy.run_path(str(Path(__file__).with_name("shared.py")))["launch_description"]("record")
