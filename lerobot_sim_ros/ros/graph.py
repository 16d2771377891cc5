"""Who else is in the ROS graph, by the topics that they use."""

import re
import time
from collections.abc import Callable, Iterable

from rclpy.node import NodeNameNonExistentError
from rclpy.topic_endpoint_info import TopicEndpointInfo

from .node import DESCRIPTION, RosNode, inside

type Endpoint = TopicEndpointInfo

# ROS's own tools hide behind an underscore.
OBSERVERS = re.compile(r"_.*|rosbag2_recorder|foxglove_bridge|rosbridge_websocket|(rqt|rviz|plotjuggler).*")
DISCOVERY_S = 1.5  # a running node is found within this time
FEEDBACK, STATUS = "/_action/feedback", "/_action/status"  # an action's client subscribes, and its server publishes


def publishers(node: RosNode, topics: Iterable[str]) -> list[Endpoint]:
    """Other nodes' publishers on these topics."""
    return _foreign(node, (end for name in topics for end in node.rclpy_node.get_publishers_info_by_topic(name)))


def subscribers(node: RosNode, topics: Iterable[str]) -> list[Endpoint]:
    """Other nodes' subscriptions to these topics."""
    return _foreign(node, (end for name in topics for end in node.rclpy_node.get_subscriptions_info_by_topic(name)))


def own(node: RosNode, topic: str) -> list[Endpoint]:
    """This node's publishers and subscriptions on a topic."""
    here = node.rclpy_node
    endpoints = here.get_publishers_info_by_topic(topic) + here.get_subscriptions_info_by_topic(topic)
    return [endpoint for endpoint in endpoints if node_name(endpoint) == here.get_fully_qualified_name()]


def participants(endpoints: Iterable[Endpoint]) -> set[bytes]:
    """A DDS id starts with its participant's, which is known before the node's name is."""
    return {bytes(endpoint.endpoint_gid[:12]) for endpoint in endpoints}


def with_sources(node: RosNode, endpoints: Iterable[Endpoint]) -> list[set[str]]:
    """The names of these endpoints' nodes last, before them those whose topics they read, and so on."""
    stages: list[set[str]] = []
    seen: set[str] = set()
    while nodes := {node_name(x): x for x in endpoints if has_name(x) and node_name(x) not in seen}:
        stages.insert(0, set(nodes))
        seen |= set(nodes)
        topics = {topic for endpoint in nodes.values() for topic in _topics_read_by(node, endpoint)}
        endpoints = publishers(node, topics - {"/parameter_events", "/rosout"})  # on which every node publishes
    return stages


def names(endpoints: Iterable[Endpoint]) -> set[str]:
    """Return the full names of these endpoints' nodes, as far as they are known."""
    return {node_name(endpoint) for endpoint in endpoints if has_name(endpoint)}


def await_names(look_up: Callable[[], Iterable[Endpoint]]) -> None:
    """Block until DDS has learnt whose these endpoints are, or for `DISCOVERY_S`. For an error that ends the run."""
    deadline = time.monotonic() + DISCOVERY_S
    while not all(map(has_name, look_up())) and time.monotonic() < deadline:
        time.sleep(0.02)


def has_name(endpoint: Endpoint) -> bool:
    """Return whether its node's name is known. That is learnt a moment after the endpoint."""
    return bool(endpoint.node_namespace.startswith("/"))


def _topics_read_by(node: RosNode, endpoint: Endpoint) -> list[str]:
    try:
        read = node.rclpy_node.get_subscriber_names_and_types_by_node(endpoint.node_name, endpoint.node_namespace)
    except NodeNameNonExistentError:  # it has just left
        return []
    return [name for name, _ in read]


def without_observers(endpoints: Iterable[Endpoint]) -> list[Endpoint]:
    """Without those of tools that subscribe to anything, and move nothing."""
    return [endpoint for endpoint in endpoints if not OBSERVERS.fullmatch(endpoint.node_name)]


def without_known_observers(endpoints: Iterable[Endpoint]) -> list[Endpoint]:
    """Like `without_observers`, but keep those whose node has no name yet."""
    return [endpoint for endpoint in endpoints if not has_name(endpoint) or without_observers([endpoint])]


def shares_memory(node: RosNode, endpoint: Endpoint) -> bool:
    """Whether it has our DDS on our machine, which the first bytes of its id say."""
    ours = own(node, inside(node.namespace, DESCRIPTION.name))
    return any(bytes(end.endpoint_gid[:4]) == bytes(endpoint.endpoint_gid[:4]) for end in ours)


def node_name(endpoint: Endpoint) -> str:
    """With its namespace."""
    return f"{endpoint.node_namespace.rstrip('/')}/{endpoint.node_name}"


def node_names(endpoints: Iterable[Endpoint]) -> str:
    """For a message."""
    return " and ".join(sorted(set(map(node_name, endpoints))))


def _foreign(node: RosNode, endpoints: Iterable[Endpoint]) -> list[Endpoint]:
    name = node.rclpy_node.get_fully_qualified_name()
    return [endpoint for endpoint in endpoints if node_name(endpoint) != name]
