"""Gives the user's node time to reset itself on an `episode_start` message, before it gets the first observation."""

from .. import graph
from ..node import RosNode
from ..sensors.topics import StandardTopics
from .barrier import Barrier
from .work import WallClock, Work


class Announcement:
    """Waits until the subscribers of `episode_start` have processed its latest message.

    Messages on different topics arrive in no fixed order, so a node could otherwise act before it has reset itself.
    """

    def __init__(self, node: RosNode, topics: StandardTopics, wall: WallClock) -> None:
        self._topics, self._wall, self._barrier = topics, wall, Barrier(node, wall)
        self._known_participants: set[bytes] = set()

    @property
    def has_readers(self) -> bool:
        """Return whether any node subscribes to `episode_start`, other than tools such as RViz."""
        return bool(self._readers())

    def await_readers(self) -> Work[None]:
        """Wait until every subscriber has processed the `episode_start` message that was just published."""
        if graph.participants(self._readers()) != self._known_participants:
            yield from self._wall.until(lambda: all(map(graph.has_name, self._readers())), graph.DISCOVERY_S)
            self._known_participants = graph.participants(self._readers())
            self._barrier.select_nodes_by_name([graph.names(self._readers())])
            yield from self._wall.until(self._barrier.reaches_all, graph.DISCOVERY_S)
        yield from self._barrier.drain()

    def _readers(self) -> list[graph.Endpoint]:
        return graph.without_known_observers(self._topics.start_readers())
