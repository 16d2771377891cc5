"""Says why no command comes, from what the ROS graph and the user's nodes show."""

import difflib
import re
from collections import deque
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import islice

from rcl_interfaces.msg import Log
from rcl_interfaces.srv import GetParameters, ListParameters
from rclpy.qos import QoSCompatibility, qos_check_compatible
from rclpy.task import Future

from ..node import OBSERVATION, RosNode, Topic, inside, latched
from ..transport import current_domain
from . import graph
from .pacing import Pacing
from .topics import StandardTopics

OUR_NODES = re.compile(r"(evaluator|director|recorder|bag_writer|policy)(_\d+)?")
MOST_STRAYS = 4  # a shared domain may have any number of loose ends


@dataclass(frozen=True)
class _Role:
    """What the user's node does on some of the sim's topics, how to find its ends there, and how the other ends."""

    verb: str
    topics: list[str]
    theirs: Callable[[RosNode, list[str]], list[graph.Endpoint]]
    partners: Callable[[RosNode, list[str]], list[graph.Endpoint]]


class Diagnosis:
    """Made when a wait has become long, since it listens to every node's log."""

    def __init__(self, node: RosNode, topics: StandardTopics, pacing: Pacing, joints: Collection[str]) -> None:
        self._node, self._pacing, self._joints = node, pacing, joints
        self._sensors = [*topics.names, inside(node.namespace, OBSERVATION.name)]
        self._roles = [
            _Role("subscribes to", self._sensors, graph.subscribers, graph.publishers),
            _Role("publishes", pacing.command_topics, graph.publishers, graph.subscribers),
            _Role("is a client of", [x + graph.FEEDBACK for x in pacing.actions], graph.subscribers, graph.publishers),
        ]
        self._joint_lists: dict[str, dict[str, list[str]]] = {}  # by node, then by parameter
        self._warnings: deque[Log] = deque(maxlen=50)
        node.subscribe(Topic("/rosout", Log, latched(100)), self._on_log)

    def findings(self) -> list[str]:
        """Sentences, the likeliest cause first."""
        return list(
            dict.fromkeys([*self._mismatches(), *self._missing_joints(), *self._pacing.findings(), *self._absences()])
        )

    def last_warnings(self) -> list[str]:
        """What the nodes that read or command the sim have logged. It is for the user's eyes, and is not stored."""
        loggers = {graph.node_name(endpoint)[1:].replace("/", ".") for endpoint in self._users()}
        latest = {log.name: " ".join(log.msg.split())[:300] for log in self._warnings if log.name in loggers}
        return [f"{name} logs: {text}" for name, text in latest.items()]

    def _on_log(self, message: Log) -> None:
        if message.level >= Log.WARN:
            self._warnings.append(message)

    def _readers(self) -> list[graph.Endpoint]:
        return [x for x in graph.subscribers(self._node, self._sensors) if not OUR_NODES.fullmatch(x.node_name)]

    def _users(self) -> list[graph.Endpoint]:
        return [x for x in self._readers() + self._pacing.commanders() if x.node_namespace.startswith("/")]

    def _absences(self) -> Iterator[str]:
        nobody = f"Nobody in ROS domain {current_domain()}"
        if not self._readers():
            yield f"{nobody} subscribes to the sim's sensors, such as {self._sensors[0]}."
        if not self._pacing.commanders():
            yield f"{nobody} commands it, on {' or '.join([*self._pacing.command_topics, *self._pacing.actions])}."

    def _mismatches(self) -> Iterator[str]:
        for role in self._roles:
            own = {name: graph.own(self._node, name) for name in role.topics}
            for name, ends in own.items():
                for other in role.theirs(self._node, [name]):
                    if problem := _incompatibility(other, ends, is_publisher=role.theirs is graph.publishers):
                        yield f"{graph.node_name(other)} {role.verb} {_shown(name)} {problem}"
            yield from islice(self._strays(role, {name: ends[0].topic_type for name, ends in own.items()}), MOST_STRAYS)

    def _strays(self, role: _Role, own_types: dict[str, str]) -> Iterator[str]:
        """Topics of a type that the sim has too, with nobody at their other end."""
        for name, types in self._node.rclpy_node.get_topic_names_and_types():
            alike = [own for own, kind in own_types.items() if kind in types]
            if not alike or graph.own(self._node, name):
                continue
            if (ends := role.theirs(self._node, [name])) and not role.partners(self._node, [name]):
                (nearest,) = difflib.get_close_matches(name, alike, n=1, cutoff=0)
                yield f"{graph.node_names(ends)} {role.verb} {_shown(name)}, but the sim has {_shown(nearest)}."

    def _missing_joints(self) -> Iterator[str]:
        for name in {graph.node_name(endpoint) for endpoint in self._users()} - self._joint_lists.keys():
            self._ask_for_joint_lists(name)
        for name, lists in self._joint_lists.items():
            for parameter, joints in lists.items():
                if missing := [joint for joint in joints if joint not in self._joints]:
                    yield (
                        f"{name} has {', '.join(missing[:10])} in its parameter {parameter}, but the sim's joints are: "
                        f"{', '.join(self._joints) or 'none'}."
                    )

    def _ask_for_joint_lists(self, name: str) -> None:
        """Nothing else shows which joints a node waits for."""
        node, lists = self._node.rclpy_node, self._joint_lists.setdefault(name, {})
        lister = node.create_client(ListParameters, f"{name}/list_parameters")
        getter = node.create_client(GetParameters, f"{name}/get_parameters")

        def ask() -> None:
            lister.call_async(ListParameters.Request()).add_done_callback(on_names)
            node.destroy_timer(timer)

        def on_names(listed: Future) -> None:
            names = [each for each in listed.result().result.names if re.search(r"joint(s|_names)$", each)]
            getter.call_async(GetParameters.Request(names=names)).add_done_callback(lambda got: on_values(names, got))

        def on_values(names: list[str], got: Future) -> None:
            lists.update(zip(names, (list(value.string_array_value) for value in got.result().values), strict=False))

        timer = node.create_timer(0.3, ask)  # by when the clients have matched


def _incompatibility(other: graph.Endpoint, ours: list[graph.Endpoint], is_publisher: bool) -> str:
    if other.topic_type != ours[0].topic_type:
        return f"as {_shown(other.topic_type)}, but the sim has {_shown(ours[0].topic_type)} there."
    pairs = [(other, own) if is_publisher else (own, other) for own in ours]
    verdicts = [qos_check_compatible(writer.qos_profile, reader.qos_profile) for writer, reader in pairs]
    if all(verdict == QoSCompatibility.ERROR for verdict, _ in verdicts):
        return f"with a QoS that does not fit the sim's: {verdicts[-1][1].removeprefix('ERROR: ').partition(';')[0]}."
    return ""


def _shown(name: str) -> str:
    """An action by its own name, not by that of its feedback."""
    return name.removesuffix(graph.FEEDBACK).removesuffix("_FeedbackMessage")
