"""Makes sure that a node which resets itself on `episode_start` has done so before it is asked to act."""

from ..node import RosNode
from . import graph
from .barrier import Barrier
from .topics import StandardTopics
from .work import Work


class Announcement:
    """Two topics arrive in no common order, so the sim asks the readers of `episode_start` whether they are through."""

    def __init__(self, node: RosNode, topics: StandardTopics) -> None:
        self._topics, self._barrier = topics, Barrier(node, None)
        self._readers: set[str] = set()

    @property
    def has_readers(self) -> bool:
        """Whether any node read the topic when `meet_readers` last looked."""
        return bool(self._readers)

    def meet_readers(self) -> None:
        """Call in each episode once the node has acted. A node that is new has nothing to forget."""
        if (readers := graph.names(self._topics.start_readers())) != self._readers:
            self._readers = readers
            self._barrier.meet_by_name([readers])

    def await_readers(self) -> Work[None]:
        """Call once the start has been published."""
        yield from self._barrier.drain()
