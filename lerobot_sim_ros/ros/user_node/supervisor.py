"""When the sim starts and ends the node of `--agent_command`, and how it watches over it."""

import time
from collections.abc import Collection

from ...core.run.allowances import refuse_unless_allowed
from .. import graph
from ..node import Every, RosNode
from ..pacing.base import Pacing
from ..transport import current_domain, remove_dead_segments
from .command import AgentCommand

LEASE_S = 12.0  # a killed node stays in the graph for 10 s
NO_VENV = "The command runs outside this program's virtual environment: activate one, or name a Python's path."


class Supervisor:
    """It starts with the first episode, by when the run has accepted its folder, and again after each restart."""

    def __init__(self, node: RosNode, command: AgentCommand, restart: bool | None, pacing: Pacing) -> None:
        """`restart` says whether it is started anew for each episode. With None, it is if nothing else resets it."""
        self._node, self._command, self._pacing = node, command, pacing
        self._wish, self._restart = restart, bool(restart)
        self._nodes_before: int | None = None  # in the graph; None once the command has added one
        self._started_at = 0.0
        self._domain_check = Every(2.0, at_first=0.2)

    @property
    def log(self) -> str:
        """The file that has its output."""
        return str(self._command.log)

    @property
    def starting_for_s(self) -> float | None:
        """How long the command has run without a node of its own appearing. None once one has."""
        return None if self._nodes_before is None else time.monotonic() - self._started_at

    def start(self) -> bool:
        """Call as an episode begins. Returns whether it had to be started."""
        if self._command.is_started:
            return False
        self._nodes_before, self._started_at = self._count_nodes(), time.monotonic()
        self._command.start()
        return True

    def decide_on_restart(self, is_told: bool) -> bool:
        """Return whether it will be started anew. `is_told`: something else tells it of each new episode."""
        self._restart = not is_told if self._wish is None else self._wish
        return self._restart

    def on_end(self) -> None:
        """An episode is over."""
        if not self._restart:
            return
        old, deadline = self._participants(), time.monotonic() + LEASE_S
        self.close()
        # Its successor must not be taken for it, nor a service of the dead be called.
        while self._node.running and old & self._participants() and time.monotonic() < deadline:
            time.sleep(0.02)
        remove_dead_segments()

    def poll_graph(self) -> None:
        """Raises a RunError if it has died, or has left the sim's domain."""
        if self._nodes_before is not None and (self._count_nodes() > self._nodes_before or self._pacing.commanders()):
            self._nodes_before = None
        self._command.require_alive(hint="" if self._nodes_before is None else NO_VENV)
        if self._nodes_before is not None or self._domain_check():
            self._command.require_domain(current_domain())

    def require_living_threads(self, allowed: Collection[str]) -> None:
        """Refuse a node that lives on without a thread. It would hold the robot, and be scored as failing."""
        if "thread_error" not in allowed and (said := self._command.dead_thread()):
            refuse_unless_allowed(
                "thread_error", allowed, f"A thread of your node has died. From {self.log}:\n  {said}"
            )

    def close(self) -> None:
        """End all its processes."""
        self._command.stop()
        self._nodes_before = None

    def _participants(self) -> set[bytes]:
        return graph.participants(self._pacing.commanders())

    def _count_nodes(self) -> int:
        return len(self._node.rclpy_node.get_node_names())
