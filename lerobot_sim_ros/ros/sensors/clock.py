"""`/clock`, which has one publisher in a ROS domain."""

import math
import sys
import time

from rclpy.publisher import Publisher
from rosgraph_msgs.msg import Clock

from ...core.errors import UsageError
from .. import graph
from ..convert import stamp
from ..node import RosNode, Topic
from ..transport import claim, current_domain

CLOCK = Topic("/clock", Clock)
RESOLUTION_S = 0.005  # of wall time, between two steps in real time


class SimClock:
    """Publishes sim time unless another node does. Then it gives way, or raises if it is `required`."""

    def __init__(self, node: RosNode, required: bool) -> None:
        self._node, self._required = node, required
        self.now_ns = 0
        self._publisher: Publisher | None = None
        self._readers = 0
        self._step_ns, self._stepped_at, self._published_at = 0, math.inf, 0.0
        self._claim = claim(CLOCK.name)
        if self._claim is None:
            self._give_way("Another sim")
            return
        self._publisher = node.publisher(CLOCK)
        self.look_for_rivals()

    @property
    def is_read(self) -> bool:
        """Whether a node runs on this time."""
        return self._publisher is not None and self._publisher.get_subscription_count() > 0

    def set(self, time_ns: int) -> None:
        """Publish a time, which stands until the next."""
        self.now_ns, self._published_at = time_ns, time.monotonic()
        if self._publisher:
            self._publisher.publish(Clock(clock=stamp(time_ns)))

    def begin_step(self, time_ns: int) -> None:
        """Publish the time of a step, from which `flow` goes on."""
        self._step_ns, self._stepped_at = time_ns, time.monotonic()
        self.set(time_ns)

    def flow(self, speed: float, period_s: float) -> float:
        """In real time: move on with the wall clock, short of the next step. Returns the seconds to its next move."""
        now = time.monotonic()
        passed_s = (now - self._stepped_at) * speed
        if not 0 <= passed_s < 0.99 * period_s or not self.is_read:
            return math.inf
        if now - self._published_at >= RESOLUTION_S:
            self.set(self._step_ns + round(passed_s * 1e9))
        return max(0.0, self._published_at + RESOLUTION_S - now)

    def republish_for_new_subscribers(self) -> None:
        """Publish the time again if a subscriber has appeared."""
        if self._publisher:
            known, self._readers = self._readers, self._publisher.get_subscription_count()
            if self._readers > known:
                self.set(self.now_ns)

    def look_for_rivals(self) -> None:
        """Call now and then: another simulator, or a bag, may start later."""
        if self._publisher and (rivals := graph.publishers(self._node, [CLOCK.name])):
            self._node.rclpy_node.destroy_publisher(self._publisher)
            self._publisher = None
            self._give_way(graph.node_names(rivals))

    def close(self) -> None:
        """Let another sim have the topic."""
        if self._claim:
            self._claim.close()

    def _give_way(self, rival: str) -> None:
        problem = f"{rival} publishes /clock in ROS domain {current_domain()}"
        if self._required:
            raise UsageError(f"{problem}, and this sim needs it. Stop that, or choose another --ros_domain_id.")
        print(f"note: {problem}, so the sim in {self._node.namespace} does not.", file=sys.stderr, flush=True)
