"""The sims that a job runs on, reached through ROS."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched

from ... import msg
from ...core.errors import INTERRUPTED
from ...core.run.spec import SIM_TIMEOUT_S
from ...jobs.dispatch.loop import Job, dispatch_episodes
from ...jobs.dispatch.sims import SimGroup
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
            return SimGroup(clients, lambda _: None)
        publisher = node.publisher(BATCH, namespaces[0])
        return SimGroup(clients, lambda episode_ids: publisher.publish(msg.Batch(episode_ids=episode_ids)))


def run_job(node: RosNode, workers: WorkerSpec, job: Job) -> int:
    """Until it is finished or the node is told to stop. Returns the exit code."""

    def wait() -> bool:
        node.spin_all(0.1)
        return node.running

    return 0 if dispatch_episodes(job, workers.groups(node), wait) else INTERRUPTED
