"""ros2 launch lerobot_sim_ros sim.launch.py env.type:=pusht"""

from launch import LaunchDescription
from lerobot_sim_ros.cli.launching import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description("sim")
