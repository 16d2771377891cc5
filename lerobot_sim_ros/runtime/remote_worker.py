"""What a Ray evaluation runs on each machine of its cluster."""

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
    """A Ray actor: some sims of one machine, and their agents. Errors return as values, without Ray's tracebacks."""

    def __init__(self, run: RunSpec) -> None:
        self._run = run
        self._graph: Graph | None = None
        self._pending: dict[int, list[ResetRequest]] = {}

    def describe(self) -> Description | RunError:
        """Start the nodes, and return what they simulate once all are up."""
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
        """Start these batches, by group of sims, and return the first of all running episodes to end."""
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
        """Stop the nodes."""
        if self._graph:
            self._graph.close()
            self._node.close()

    def _spin(self) -> None:
        assert self._graph is not None
        self._graph.poll()
        self._node.spin_all(0.1)
