"""The sims that a job runs on, reached through ROS."""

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
    """Where a run's sims are, and which nodes must be up beside each."""

    sims: tuple[str, ...] = ()  # namespaces, batch by batch; none means the node's own
    run_id: str = ""  # if set, other runs' sims are ignored
    helpers: tuple[str, ...] = ()  # "agent", "recorder", "bag"
    timeout_s: float = SIM_TIMEOUT_S
    batch_size: int = 1
    domains: tuple[int, ...] = ()  # the ROS domain of each sim, where each has its own; none means the node's

    def groups(self, node: RosNode) -> list[SimGroup]:
        """One for each batch of sims, on this node."""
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
    """Reaches the sims of a `WorkerSpec` through one ROS node."""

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
    """Run a job until it is finished or the node is told to stop. Return the exit code."""
    if not dispatch_episodes(job, LocalPool(node, workers)):
        return INTERRUPTED
    job.finish()
    return 0
