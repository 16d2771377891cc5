"""Finds topics and actions on which the user's nodes fail to connect to the sim, by type, QoS or name."""

import difflib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

from rclpy.qos import QoSCompatibility, qos_check_compatible

from .. import graph
from ..node import RosNode

MOST_STRAYS = 4  # Report only a few of each kind, because a shared ROS domain may have many unconnected topics.
CONTROL_ACTIONS = "control_msgs/action/"


@dataclass(frozen=True)
class _Role:
    """Describes one way in which the user's node uses the sim's topics, such as subscribing or publishing.

    `theirs` and `partners` are functions that search the ROS graph. For the role of subscribing, `theirs` finds the
    subscriptions to some topics, and `partners` finds the publishers. For publishing, it is the reverse.
    """

    verb: str
    topics: list[str]
    theirs: Callable[[RosNode, list[str]], list[graph.Endpoint]]
    partners: Callable[[RosNode, list[str]], list[graph.Endpoint]]


class Mismatches:
    """Finds topics and actions on which the user's nodes fail to connect to the sim, in the current ROS graph."""

    def __init__(self, node: RosNode, sensors: list[str], command_topics: list[str], actions: list[str]) -> None:
        self._node = node
        self._reading = _Role("subscribes to", sensors, graph.subscribers, graph.publishers)
        self._commanding = _Role("publishes", command_topics, graph.publishers, graph.subscribers)
        feedback = [action + graph.FEEDBACK for action in actions]
        self._asking = _Role("is a client of", feedback, graph.subscribers, graph.publishers)

    def of_topics(self) -> list[str]:
        """Return a sentence for each topic on which a node uses a different name, type or QoS than the sim.

        Such a mismatch may be harmless, as with an optional camera or a topic for debugging.
        """
        return [line for role in (self._reading, self._commanding) for line in self._of(role)]

    def of_actions(self) -> list[str]:
        """Return a sentence for each action client whose goals would reach none of the sim's controllers."""
        return list(self._of(self._asking))

    def _of(self, role: _Role) -> Iterator[str]:
        own = {name: graph.own(self._node, name) for name in role.topics}
        for name, ends in own.items():
            for other in graph.without_observers(role.theirs(self._node, [name])):
                if problem := _incompatibility(other, ends, is_publisher=role is self._commanding):
                    yield f"{graph.node_name(other)} {role.verb} {_shown(name)} {problem}"
        yield from islice(self._strays(role, {name: ends[0].topic_type for name, ends in own.items()}), MOST_STRAYS)

    def _strays(self, role: _Role, own_types: dict[str, str]) -> Iterator[str]:
        """Yield a sentence for each unconnected topic or action that may have been meant for the sim.

        These are topics of a type that the sim also has, and actions of any `control_msgs` type.
        """
        for name, types in self._node.rclpy_node.get_topic_names_and_types():
            alike = [own for own, kind in own_types.items() if kind in types]
            is_control = role is self._asking and types[0].startswith(CONTROL_ACTIONS)
            if not (alike or is_control) or graph.own(self._node, name):
                continue
            ends = graph.without_observers(role.theirs(self._node, [name]))
            if ends and not role.partners(self._node, [name]):
                nearest = difflib.get_close_matches(name, alike, n=1, cutoff=0)
                ours = _shown(nearest[0]) if nearest else f"no {_shown(types[0])}"
                yield f"{graph.node_names(ends)} {role.verb} {_shown(name)}, but the sim has {ours}."


def _incompatibility(other: graph.Endpoint, ours: list[graph.Endpoint], is_publisher: bool) -> str:
    if other.topic_type != ours[0].topic_type:
        return f"as {_shown(other.topic_type)}, but the sim has {_shown(ours[0].topic_type)} there."
    pairs = [(other, own) if is_publisher else (own, other) for own in ours]
    verdicts = [qos_check_compatible(writer.qos_profile, reader.qos_profile) for writer, reader in pairs]
    if all(verdict == QoSCompatibility.ERROR for verdict, _ in verdicts):
        return f"with a QoS that does not fit the sim's: {verdicts[-1][1].removeprefix('ERROR: ').partition(';')[0]}."
    return ""


def _shown(name: str) -> str:
    """Return a topic or type name for display. For an action's feedback, return the name of the action itself."""
    return name.removesuffix(graph.FEEDBACK).removesuffix("_FeedbackMessage")
