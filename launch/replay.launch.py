"""ros2 launch lerobot_sim_ros replay.launch.py bag:=BAG"""

from launch import LaunchDescription
from lerobot_sim_ros.cli.launching import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description("replay")
