"""Publishes a sim's state twice a second, on `status` and on `/diagnostics`."""

import sys
import time

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from ..core.episode.description import Description
from ..sim.episode.machine import EpisodeMachine
from .convert import stamp
from .node import HEARTBEAT_S, STATUS, RosNode, Topic
from .robot_side import RobotSide

EXPLAIN_AFTER_S = 3.0
USUAL_START_S = 20.0  # A node that imports torch takes most of this time to appear in the ROS graph.


class Heartbeat:
    """Publishes a sim's status message, whose `waiting_for` field says what the sim is waiting for.

    After a long wait, that field also lists the likely causes, one on each line. A sim that was started on its own,
    outside an evaluation or a recording, also prints the causes.
    """

    def __init__(self, node: RosNode, description: Description, machine: EpisodeMachine, robot: RobotSide) -> None:
        self._node, self._description, self._machine, self._robot = node, description, machine, robot
        self._status = node.publisher(STATUS)
        self._diagnostics = node.publisher(Topic("/diagnostics", DiagnosticArray))
        self._steps, self._stamp_ns, self._stepped_at = 0, 0, time.monotonic()
        self._counted = 0, time.monotonic()
        self._printed: set[str] = set()

    def on_step(self, stamp_ns: int) -> None:
        """Record a simulator step, for the step rate and the waiting time that the status reports."""
        self._steps, self._stamp_ns, self._stepped_at = self._steps + 1, stamp_ns, time.monotonic()

    def beat(self) -> None:
        """Publish the sim's status once, and also its diagnostics if they have a subscriber."""
        now, (steps, then) = time.monotonic(), self._counted
        self._counted, waited_s = (self._steps, now), now - self._stepped_at
        waiting_for, findings = self._machine.waiting_for if waited_s > HEARTBEAT_S else "", []
        if (starting_for_s := self._robot.starting_for_s) is not None and starting_for_s < USUAL_START_S:
            waiting_for = ""
        elif waited_s > EXPLAIN_AFTER_S and waiting_for and self._machine.awaits_action:
            findings = self._robot.findings(with_log=True)
        self._status.publish(self._node.status("sim", waiting_for="\n".join([waiting_for, *findings])))
        if not self._description.run_id and (new := [line for line in findings if line not in self._printed]):
            self._printed.update(new)
            print("\n  ".join([f"Waiting for {waiting_for}:", *new]), file=sys.stderr, flush=True)
        if self._diagnostics.get_subscription_count():
            values = {
                "steps_per_second": f"{(self._steps - steps) / (now - then):.1f}",
                "waiting_for": waiting_for,
                "waited_s": f"{waited_s:.1f}",
                "dropped_actions": str(self._machine.dropped_actions),
            }
            status = DiagnosticStatus(
                name=self._node.rclpy_node.get_fully_qualified_name(),
                hardware_id=self._description.robot_type,
                message=f"waiting for {waiting_for}" if waiting_for else "running",
                values=[KeyValue(key=key, value=value) for key, value in values.items()],
            )
            message = DiagnosticArray(status=[status])
            message.header.stamp = stamp(self._robot.now_ns or self._stamp_ns)
            self._diagnostics.publish(message)
