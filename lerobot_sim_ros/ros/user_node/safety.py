"""Refuses to run a sim that uses a real robot's topic names in the same ROS domain as that robot."""

from collections.abc import Collection

from ...core.errors import UsageError
from ...core.run.allowances import refuse_unless_allowed
from ...robot.profile import RobotProfile
from .. import graph
from ..node import RosNode
from ..transport import current_domain


def require_no_real_robot(node: RosNode, profile: RobotProfile, allowed: Collection[str], starts_node: bool) -> None:
    """Raise a UsageError if a real robot may be running in this ROS domain.

    The sign is another node that publishes the robot profile's sensor topics, or takes its controllers' commands. Set
    `starts_node` if the sim starts the user's node. A subscriber to a command topic is then tolerated until that topic
    has a publisher, because it may be the user's own node, which has not created its publisher yet.
    """
    for topic in profile.sensor_topics:
        _refuse(graph.publishers(node, [topic]), f"publishes {topic}")
    if not profile.joint_states:
        _refuse(graph.publishers(node, ["/joint_states"]), "publishes /joint_states")
    for spec in profile.controllers.values():
        if spec.action:
            _refuse(graph.publishers(node, [spec.action + graph.STATUS]), f"serves {spec.action}")
        if spec.topic and (listeners := graph.without_observers(graph.subscribers(node, [spec.topic]))):
            # A controller does not publish its own commands.
            senders = graph.participants(graph.publishers(node, [spec.topic]))
            listeners = [x for x in listeners if not graph.participants([x]) <= senders]
            if listeners and (senders or not starts_node):
                refuse_unless_allowed(
                    "command_listener", allowed, _real_robot_message(listeners, f"takes the commands on {spec.topic}")
                )


def _refuse(endpoints: list[graph.Endpoint], activity: str) -> None:
    if endpoints:
        raise UsageError(_real_robot_message(endpoints, activity))


def _real_robot_message(endpoints: list[graph.Endpoint], activity: str) -> str:
    return (
        f"{graph.node_names(endpoints)} {activity} in ROS domain {current_domain()}. It may be a real robot, which "
        "your node would move based on the sim's images. Start your node without the robot's drivers and "
        "controllers, in a domain that the robot does not use."
    )
