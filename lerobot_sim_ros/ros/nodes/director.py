"""Implements the director node, which manages the recording of a dataset.

It starts the episodes and owns the dataset. Separate recorder nodes write the episodes to that dataset.
"""

from dataclasses import dataclass, field

from ...core.run.spec import RECORDING_SEED, Episodes, RunSpec
from ...jobs.record import RecordingJob
from ..clients.workers import WorkerSpec, run_job
from ..node import RosNode
from ..parameters import missing_parameter


@dataclass(frozen=True)
class Config:
    """Holds the ROS parameters of the director node, which leads a dataset recording."""

    run: RunSpec = field(default_factory=lambda: RunSpec(episodes=Episodes(seed=RECORDING_SEED)))
    workers: WorkerSpec = field(default_factory=lambda: WorkerSpec(helpers=("recorder",)))


def run(node: RosNode, config: Config) -> int:
    """Record the episodes that the dataset does not have yet. Return the exit code."""
    if not config.run.outputs.dataset.repo_id:
        raise missing_parameter("run.outputs.dataset.repo_id")
    return run_job(node, config.workers, RecordingJob(config.run, config.workers.batch_size))
