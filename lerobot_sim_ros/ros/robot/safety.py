"""Keeps a sim that has a real robot's names away from that robot."""

from ...core.errors import UsageError
from ...core.robot_profile import RobotProfile
from ..node import RosNode
from ..transport import current_domain
from . import graph


def require_no_real_robot(node: RosNode, profile: RobotProfile) -> None:
    """Raise a UsageError if another node publishes the profile's sensors or serves its controllers."""
    for topic in profile.sensor_topics:
        _refuse(graph.publishers(node, [topic]), f"publishes {topic}")
    if not profile.joint_states:
        _refuse(graph.publishers(node, ["/joint_states"]), "publishes /joint_states")
    for name, spec in profile.controllers.items():
        if spec.ACTION:
            _refuse(graph.publishers(node, [f"{name}/{spec.ACTION}{graph.STATUS}"]), f"serves {name}/{spec.ACTION}")
        if spec.TOPIC:
            takers = graph.without_observers(graph.subscribers(node, [f"{name}/{spec.TOPIC}"]))
            _refuse(takers, f"takes the commands on {name}/{spec.TOPIC}")


def _refuse(endpoints: list[graph.Endpoint], deed: str) -> None:
    if endpoints:
        raise UsageError(
            f"{graph.node_names(endpoints)} {deed} in ROS domain {current_domain()}. It may be a real robot, which "
            "your node would drive by the sim's images. Start your node without the robot's drivers and controllers, "
            "in a domain that the robot does not use."
        )
