"""ros2 launch lerobot_sim_ros eval.launch.py env.type:=pusht policy.path:=CHECKPOINT"""

from launch import LaunchDescription
from lerobot_sim_ros.cli.launching import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description("eval")
