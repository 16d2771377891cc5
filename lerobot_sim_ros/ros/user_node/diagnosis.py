"""Explains why the sim receives no command, from the ROS graph and the logs and parameters of the user's nodes."""

import re
from collections import deque
from collections.abc import Collection, Iterator

from rcl_interfaces.msg import Log
from rcl_interfaces.srv import GetParameters, ListParameters
from rclpy.task import Future

from .. import graph
from ..node import OBSERVATION, RosNode, Topic, inside, latched
from ..pacing.base import Pacing
from ..sensors.topics import StandardTopics
from ..transport import current_domain
from .mismatches import Mismatches

RECORDERS = re.compile(r"recorder(_\d+)?|bag_writer")


class Diagnosis:
    """Looks for the reasons why the user's node sends no command.

    It subscribes to the log of every node, so it is created only once a wait has become long.
    """

    def __init__(
        self, node: RosNode, topics: StandardTopics, pacing: Pacing, mismatches: Mismatches, joints: Collection[str]
    ) -> None:
        self._node, self._topics, self._pacing = node, topics, pacing
        self._mismatches, self._joints = mismatches, joints
        self._joint_lists: dict[str, dict[str, list[str]]] = {}  # The keys are node names, then parameter names.
        self._warnings: deque[Log] = deque(maxlen=50)
        node.subscribe(Topic("/rosout", Log, latched(100)), self._on_log)

    def findings(self) -> list[str]:
        """Return a sentence for each possible reason why no command arrives, with the likeliest first."""
        mismatches = self._mismatches.of_actions() + self._mismatches.of_topics()
        return list(dict.fromkeys([*mismatches, *self._missing_joints(), *self._pacing.findings(), *self._absences()]))

    def last_warnings(self) -> list[str]:
        """Return the latest logged warning of each node that subscribes to the sim or commands it.

        These lines are only shown to the user, and must not be stored.
        """
        loggers = {graph.node_name(endpoint)[1:].replace("/", ".") for endpoint in self._users()}
        latest = {log.name: " ".join(log.msg.split())[:300] for log in self._warnings if log.name in loggers}
        return [f"{name} logs: {text}" for name, text in latest.items()]

    def _on_log(self, message: Log) -> None:
        # A best-effort publisher logs a harmless warning about our reliable subscription. A real QoS mismatch is found
        # in the ROS graph instead.
        if message.level >= Log.WARN and "incompatible QoS" not in message.msg:
            self._warnings.append(message)

    def _readers(self) -> list[graph.Endpoint]:
        on_ours = graph.subscribers(self._node, [inside(self._node.namespace, OBSERVATION.name)])
        return self._topics.readers() + [reader for reader in on_ours if not RECORDERS.fullmatch(reader.node_name)]

    def _users(self) -> list[graph.Endpoint]:
        return [x for x in self._readers() + self._pacing.commanders() if x.node_namespace.startswith("/")]

    def _absences(self) -> Iterator[str]:
        nobody = f"Nobody in ROS domain {current_domain()}"
        if not self._readers():
            example = next(iter(self._topics.names), inside(self._node.namespace, OBSERVATION.name))
            yield f"{nobody} subscribes to the sim's sensors, such as {example}."
        if not self._pacing.commanders():
            yield f"{nobody} commands the sim on {' or '.join([*self._pacing.command_topics, *self._pacing.actions])}."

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
        """Ask a node for its ROS parameters that list joint names.

        They are the only way to see whether the node is waiting for joints that the sim does not have.
        """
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

        timer = node.create_timer(0.3, ask)  # DDS has connected the service clients by then.
