"""The sims that a job runs on, reached through ROS."""

from dataclasses import dataclass

from ..core.errors import INTERRUPTED
from ..core.spec import SIM_TIMEOUT_S
from ..jobs.dispatch import Job, dispatch_episodes
from .node import RosNode
from .sim_client import RosSimClient


@dataclass(frozen=True)
class WorkerSpec:
    """Where a run's sims are, and which nodes must be up beside each."""

    sims: tuple[str, ...] = ()  # namespaces; none means the node's own
    run_id: str = ""  # if set, other runs' sims are ignored
    helpers: tuple[str, ...] = ()  # "agent", "recorder", "bag"
    timeout_s: float = SIM_TIMEOUT_S

    def clients(self, node: RosNode) -> list[RosSimClient]:
        """One for each sim, on this node."""
        namespaces = self.sims or (node.namespace,)
        return [RosSimClient(node, namespace, self.run_id, self.helpers, self.timeout_s) for namespace in namespaces]


def run_job(node: RosNode, workers: WorkerSpec, job: Job) -> int:
    """Until it is finished or the node is told to stop. Returns the exit code."""

    def wait() -> bool:
        node.spin(0.1)
        return node.running

    return 0 if dispatch_episodes(job, workers.clients(node), wait) else INTERRUPTED
