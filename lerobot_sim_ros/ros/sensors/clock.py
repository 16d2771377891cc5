"""Publishes sim time on `/clock`, which must have only one publisher in a ROS domain."""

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
RESOLUTION_S = 0.005  # In real time, the wall-clock interval at which `/clock` is published between two steps.


class SimClock:
    """Publishes sim time on `/clock`, unless another node publishes that topic.

    In that case, this class stops publishing, or raises a UsageError if `required` is set.
    """

    def __init__(self, node: RosNode, required: bool) -> None:
        self._node, self._required = node, required
        self.now_ns = 0
        self._publisher: Publisher | None = None
        self._readers = 0
        self._step_ns, self._stepped_at, self._published_at = 0, math.inf, 0.0
        self._claim = claim(CLOCK.name)
        if self._claim is None:
            self._yield_clock_to("Another sim")
            return
        self._publisher = node.publisher(CLOCK)
        self.check_for_other_publishers()

    @property
    def is_read(self) -> bool:
        """Return whether this sim publishes `/clock` and a node subscribes to it."""
        return self._publisher is not None and self._publisher.get_subscription_count() > 0

    def set(self, time_ns: int) -> None:
        """Set the sim time, and publish it on `/clock`."""
        self.now_ns, self._published_at = time_ns, time.monotonic()
        if self._publisher:
            self._publisher.publish(Clock(clock=stamp(time_ns)))

    def begin_step(self, time_ns: int) -> None:
        """Publish the sim time of a new step. In real time, `flow` then advances the clock from that time."""
        self._step_ns, self._stepped_at = time_ns, time.monotonic()
        self.set(time_ns)

    def flow(self, speed: float, period_s: float) -> float:
        """Advance sim time with the wall clock between two steps, but never as far as the next step's time.

        Return the seconds until the next update is due. This is used only in real time.
        """
        now = time.monotonic()
        passed_s = (now - self._stepped_at) * speed
        if not 0 <= passed_s < 0.99 * period_s or not self.is_read:
            return math.inf
        if now - self._published_at >= RESOLUTION_S:
            self.set(self._step_ns + round(passed_s * 1e9))
        return max(0.0, self._published_at + RESOLUTION_S - now)

    def republish_for_new_subscribers(self) -> None:
        """Publish the sim time on `/clock` again if a new subscriber has appeared."""
        if self._publisher:
            known, self._readers = self._readers, self._publisher.get_subscription_count()
            if self._readers > known:
                self.set(self.now_ns)

    def check_for_other_publishers(self) -> None:
        """Stop publishing `/clock` if another node publishes it, or raise a UsageError if this sim needs the topic.

        Call this regularly, because another simulator or a bag player may start later.
        """
        if self._publisher and (others := graph.publishers(self._node, [CLOCK.name])):
            self._node.rclpy_node.destroy_publisher(self._publisher)
            self._publisher = None
            self._yield_clock_to(graph.node_names(others))

    def close(self) -> None:
        """Release this sim's lock on `/clock`, so that another sim can publish the topic."""
        if self._claim:
            self._claim.close()

    def _yield_clock_to(self, publisher_name: str) -> None:
        problem = f"{publisher_name} publishes /clock in ROS domain {current_domain()}"
        if self._required:
            raise UsageError(f"{problem}, but this sim must publish it. Stop that node, or change --ros_domain_id.")
        print(f"note: {problem}, so the sim in {self._node.namespace} does not.", file=sys.stderr, flush=True)
