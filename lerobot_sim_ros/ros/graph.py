"""Finds other nodes in the ROS graph by the topics that they use."""

import re
import time
from collections.abc import Callable, Iterable

from rclpy.node import NodeNameNonExistentError
from rclpy.topic_endpoint_info import TopicEndpointInfo

from .node import DESCRIPTION, RosNode, inside

type Endpoint = TopicEndpointInfo

# The names of tools that only watch. ROS's command-line tools have names that start with an underscore.
OBSERVERS = re.compile(r"_.*|rosbag2_recorder|foxglove_bridge|rosbridge_websocket|(rqt|rviz|plotjuggler).*")
DISCOVERY_S = 1.5  # A running node is discovered within this time.
LEASE_S = 23.0  # A killed node has left the graph by then. With Fast DDS's default settings, that takes 20 s.
# An action's clients subscribe to its feedback topic, and its server publishes its status topic.
FEEDBACK, STATUS = "/_action/feedback", "/_action/status"


def publishers(node: RosNode, topics: Iterable[str]) -> list[Endpoint]:
    """Return other nodes' publishers on these topics."""
    return _foreign(node, (end for name in topics for end in node.rclpy_node.get_publishers_info_by_topic(name)))


def subscribers(node: RosNode, topics: Iterable[str]) -> list[Endpoint]:
    """Return other nodes' subscriptions to these topics."""
    return _foreign(node, (end for name in topics for end in node.rclpy_node.get_subscriptions_info_by_topic(name)))


def own(node: RosNode, topic: str) -> list[Endpoint]:
    """Return this node's own publishers and subscriptions on a topic."""
    here = node.rclpy_node
    endpoints = here.get_publishers_info_by_topic(topic) + here.get_subscriptions_info_by_topic(topic)
    return [endpoint for endpoint in endpoints if node_name(endpoint) == here.get_fully_qualified_name()]


def participants(endpoints: Iterable[Endpoint]) -> set[bytes]:
    """Return the ids of the DDS participants that own these publishers or subscriptions.

    The participant's id is the start of an endpoint's id. So it is known even before DDS discovers the node's name.
    """
    return {bytes(endpoint.endpoint_gid[:12]) for endpoint in endpoints}


def with_sources(node: RosNode, endpoints: Iterable[Endpoint]) -> list[set[str]]:
    """Return the names of these endpoints' nodes and of all nodes that send data to them, directly or indirectly.

    The names are grouped in the order in which the data flows. The last group has the endpoints' own nodes, and each
    earlier group has the nodes that publish to the group after it.
    """
    stages: list[set[str]] = []
    seen: set[str] = set()
    while nodes := {node_name(x): x for x in endpoints if has_name(x) and node_name(x) not in seen}:
        stages.insert(0, set(nodes))
        seen |= set(nodes)
        topics = {topic for endpoint in nodes.values() for topic in _topics_read_by(node, endpoint)}
        # Every node publishes on these two topics.
        endpoints = publishers(node, topics - {"/parameter_events", "/rosout"})
    return stages


def names(endpoints: Iterable[Endpoint]) -> set[str]:
    """Return the full names of these endpoints' nodes, as far as they are known."""
    return {node_name(endpoint) for endpoint in endpoints if has_name(endpoint)}


def await_names(look_up: Callable[[], Iterable[Endpoint]]) -> None:
    """Block until DDS knows the node name of every endpoint that `look_up` returns, for at most `DISCOVERY_S`.

    Because it blocks, use this only to get the names for an error message that ends the run.
    """
    deadline = time.monotonic() + DISCOVERY_S
    while not all(map(has_name, look_up())) and time.monotonic() < deadline:
        time.sleep(0.02)


def has_name(endpoint: Endpoint) -> bool:
    """Return whether the name of an endpoint's node is known. DDS discovers it a moment after the endpoint."""
    return bool(endpoint.node_namespace.startswith("/"))


def _topics_read_by(node: RosNode, endpoint: Endpoint) -> list[str]:
    try:
        read = node.rclpy_node.get_subscriber_names_and_types_by_node(endpoint.node_name, endpoint.node_namespace)
    except NodeNameNonExistentError:  # The node has just left the graph.
        return []
    return [name for name, _ in read]


def without_observers(endpoints: Iterable[Endpoint]) -> list[Endpoint]:
    """Return the endpoints without those of tools that only watch, such as RViz or a bag recorder."""
    return [endpoint for endpoint in endpoints if not OBSERVERS.fullmatch(endpoint.node_name)]


def without_known_observers(endpoints: Iterable[Endpoint]) -> list[Endpoint]:
    """Return the endpoints without those of tools such as RViz, but keep endpoints whose node has no name yet."""
    return [endpoint for endpoint in endpoints if not has_name(endpoint) or without_observers([endpoint])]


def shares_memory(node: RosNode, endpoint: Endpoint) -> bool:
    """Return whether `node` can reach an endpoint through shared memory.

    Both must use the same DDS vendor and machine, which the first four bytes of an endpoint's id identify.
    """
    ours = own(node, inside(node.namespace, DESCRIPTION.name))
    return any(bytes(end.endpoint_gid[:4]) == bytes(endpoint.endpoint_gid[:4]) for end in ours)


def node_name(endpoint: Endpoint) -> str:
    """Return the fully qualified name of an endpoint's node."""
    return f"{endpoint.node_namespace.rstrip('/')}/{endpoint.node_name}"


def node_names(endpoints: Iterable[Endpoint]) -> str:
    """Return the names of these endpoints' nodes, joined with "and" for use in a message."""
    return " and ".join(sorted(set(map(node_name, endpoints))))


def _foreign(node: RosNode, endpoints: Iterable[Endpoint]) -> list[Endpoint]:
    name = node.rclpy_node.get_fully_qualified_name()
    return [endpoint for endpoint in endpoints if node_name(endpoint) != name]
