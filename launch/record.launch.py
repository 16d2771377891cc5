"""ros2 launch lerobot_sim_ros record.launch.py robot.env.type:=pusht agent:=random dataset.repo_id:=me/push"""

from launch import LaunchDescription
from lerobot_sim_ros.cli.launching import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description("record")
