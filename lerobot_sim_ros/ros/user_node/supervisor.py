"""Starts, restarts and stops the user's node that `--agent_command` runs, and checks its processes."""

import time
from collections.abc import Collection

from ...core.run.allowances import refuse_unless_allowed
from .. import graph
from ..node import Every, RosNode
from ..pacing.base import Pacing
from ..transport import current_domain, remove_dead_segments
from .command import AgentCommand

NO_VENV = "The command runs outside this program's virtual environment. Activate one in it, or give Python's full path."


class Supervisor:
    """Starts, restarts and stops the shell command that runs the user's node, and checks its processes.

    The command is not started before the first episode. By then, the run has checked that its output folder, which
    holds the command's log, may be used.
    """

    def __init__(self, node: RosNode, command: AgentCommand, restart: bool | None, pacing: Pacing) -> None:
        """Prepare to supervise the command, without starting it.

        `restart` says whether the command is restarted for each episode. If it is None, the command is restarted only
        if nothing else resets the user's node.
        """
        self._node, self._command, self._pacing, self.log = node, command, pacing, command.log
        self._restart_setting, self._restart = restart, bool(restart)
        # The number of nodes in the ROS graph when the command started. It is None once the command has added a node.
        self._nodes_before: int | None = None
        self._started_at = 0.0
        self._domain_check = Every(2.0, at_first=0.2)

    @property
    def starting_for_s(self) -> float | None:
        """Return how long `--agent_command` has been running without creating a ROS node.

        Return None once it has created one, or if it is not running.
        """
        return None if self._nodes_before is None else time.monotonic() - self._started_at

    def start(self) -> bool:
        """Start the agent command for a new episode, unless it is already running. Return whether it was started."""
        if self._command.is_started:
            return False
        self._nodes_before, self._started_at = self._count_nodes(), time.monotonic()
        self._command.start()
        return True

    def decide_on_restart(self, is_told: bool) -> bool:
        """Decide and return whether the user's node will be restarted after this episode.

        `is_told` says whether the node learns of each new episode in another way, such as a reset service.
        """
        self._restart = not is_told if self._restart_setting is None else self._restart_setting
        return self._restart

    def on_end(self) -> None:
        """Stop the user's node after an episode if it is to be restarted, and wait until it has left the ROS graph."""
        if not self._restart:
            return
        old, deadline = self._participants(), time.monotonic() + graph.LEASE_S
        self.close()
        # Otherwise the new node could be mistaken for the old one, or a service of the old node could be called.
        while self._node.running and old & self._participants() and time.monotonic() < deadline:
            time.sleep(0.02)
        remove_dead_segments()

    def poll_graph(self) -> None:
        """Raise a RunError if the agent command has exited, or has left the sim's ROS domain."""
        if self._nodes_before is not None and (self._count_nodes() > self._nodes_before or self._pacing.commanders()):
            self._nodes_before = None
        self._command.require_alive(hint="" if self._nodes_before is None else NO_VENV)
        if self._nodes_before is not None or self._domain_check():
            self._command.require_domain(current_domain())

    def require_living_threads(self, allowed: Collection[str]) -> None:
        """Refuse the run if a thread of the user's node has crashed while its process keeps running.

        The robot would stand still, and the crash would be scored as a failure at the task.
        """
        if "thread_error" not in allowed and (traceback := self._command.dead_thread()):
            refuse_unless_allowed(
                "thread_error", allowed, f"A thread of your node has died. From {self.log}:\n  {traceback}"
            )

    def close(self) -> None:
        """Stop all processes of the agent command."""
        self._command.stop()
        self._nodes_before = None

    def _participants(self) -> set[bytes]:
        return graph.participants(self._pacing.commanders())

    def _count_nodes(self) -> int:
        return len(self._node.rclpy_node.get_node_names())
