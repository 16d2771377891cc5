"""Implements the director node, which starts a recording's episodes and owns the dataset that recorders write to."""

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
