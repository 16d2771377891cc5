"""Defines the Ray actor that runs sims on each machine of a cluster."""

from __future__ import annotations

import os

from ..core.episode.description import Description
from ..core.episode.records import Episode, ResetRequest
from ..core.errors import RunError
from ..core.run.spec import RunSpec
from ..ros.node import RosNode
from .plan import Plan, worker_nodes, worker_spec
from .processes import Graph


class RemoteWorker:
    """Runs some sims and their policy nodes on one machine, as a Ray actor.

    Errors are returned instead of raised, so that Ray does not add its tracebacks to them.
    """

    def __init__(self, run: RunSpec) -> None:
        self._run = run
        self._graph: Graph | None = None
        self._pending: dict[int, list[ResetRequest]] = {}

    def describe(self) -> Description | RunError:
        """Start the ROS nodes, wait until all are ready, and return the benchmark's features, tasks and fps."""
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        workers = worker_spec(self._run)
        self._graph = Graph(Plan(worker_nodes(self._run, workers)))
        self._node = RosNode("cluster_worker")
        self._groups = workers.groups(self._node)
        try:
            while not all(group.ready() for group in self._groups):
                self._spin()
        except RunError as error:
            return error
        return self._groups[0].descriptions[0]

    def exchange(self, batches: dict[int, list[ResetRequest]]) -> list[Episode] | RunError:
        """Start the given batches of episodes, wait until any running episode ends, and return those that ended.

        This actor's sims form numbered groups, which each run one batch. `batches` maps a group's number to its
        requests.
        """
        self._pending |= batches
        try:
            while True:
                for slot, group in enumerate(self._groups):
                    if slot in self._pending and group.ready():
                        group.start(self._pending.pop(slot))
                if ended := [episode for group in self._groups for episode in group.poll()]:
                    return ended
                self._spin()
        except RunError as error:
            return error

    def close(self) -> None:
        """Stop this actor's ROS nodes."""
        if self._graph:
            self._graph.close()
            self._node.close()

    def _spin(self) -> None:
        assert self._graph is not None
        self._graph.poll()
        self._node.spin_all(0.1)
