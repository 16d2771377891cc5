"""Connects a job, such as an evaluation or a recording, to its sim nodes through ROS."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched
from typing import override

from ... import msg
from ...core.errors import INTERRUPTED
from ...core.run.spec import SIM_TIMEOUT_S
from ...jobs.dispatch.loop import Job, dispatch_episodes
from ...jobs.dispatch.sims import ClientGroup, SimGroup, SimPool
from ..node import BATCH, RosNode
from .sim_client import RosSimClient


@dataclass(frozen=True)
class WorkerSpec:
    """Describes where a run's sim nodes are, and which other nodes must be running beside each sim."""

    sims: tuple[str, ...] = ()  # The sims' namespaces, batch by batch. Empty means the node's own namespace.
    run_id: str = ""  # If this is set, the sims of other runs are ignored.
    helpers: tuple[str, ...] = ()  # Any of "agent", "recorder" and "bag".
    timeout_s: float = SIM_TIMEOUT_S
    batch_size: int = 1
    domains: tuple[int, ...] = ()  # The ROS domain of each sim. Empty means that all are in the node's domain.

    def groups(self, node: RosNode) -> list[SimGroup]:
        """Create a group of sim clients on this node for each batch of sims."""
        if self.domains:
            return [self._group(node.in_domain(x), [name]) for name, x in zip(self.sims, self.domains, strict=True)]
        return [self._group(node, names) for names in batched(self.sims or (node.namespace,), self.batch_size)]

    def _group(self, node: RosNode, namespaces: Sequence[str]) -> SimGroup:
        clients = [RosSimClient(node, name, self.run_id, self.helpers, self.timeout_s) for name in namespaces]
        if self.batch_size == 1:
            return ClientGroup(clients, lambda _: None)
        publisher = node.publisher(BATCH, namespaces[0])
        return ClientGroup(clients, lambda episode_ids: publisher.publish(msg.Batch(episode_ids=episode_ids)))


class LocalPool(SimPool):
    """Gives an evaluation or a recording access to its sims, through ROS clients on one node."""

    def __init__(self, node: RosNode, workers: WorkerSpec) -> None:
        self._node, self._groups, self.rows = node, workers.groups(node), workers.batch_size

    @override
    def groups(self) -> Sequence[SimGroup]:
        return self._groups

    @override
    def may_begin(self) -> bool:
        # The batch size may still be lowered until every policy node has tried it.
        return self.rows == 1 or all(group.ready() for group in self._groups)

    @override
    def wait(self) -> bool:
        self._node.spin_all(0.1)
        return self._node.running


def run_job(node: RosNode, workers: WorkerSpec, job: Job) -> int:
    """Run an evaluation or a recording until it is finished or the node is told to stop. Return the exit code."""
    if not dispatch_episodes(job, LocalPool(node, workers)):
        return INTERRUPTED
    job.finish()
    return 0
