"""Implements the evaluator node, which starts an evaluation's episodes and computes the scores."""

from dataclasses import dataclass, field

from ...core.run.provenance import Provenance
from ...core.run.spec import RunSpec
from ...core.settings import Json
from ...jobs.evaluation.job import evaluator_job
from ..clients.workers import WorkerSpec, run_job
from ..node import RosNode
from ..parameters import missing_parameter


@dataclass(frozen=True)
class Config:
    """Holds the evaluator node's ROS parameters.

    The agent that is evaluated is described in `agent_settings`. The node does not read it from `run`.
    """

    run: RunSpec
    workers: WorkerSpec = field(default_factory=WorkerSpec)
    agent_settings: Json = field(default_factory=lambda: {"agent": {"kind": "external"}})
    provenance: Provenance = field(default_factory=Provenance)


def run(node: RosNode, config: Config) -> int:
    """Run and score the episodes that the output folder does not have yet. Return the exit code."""
    if not config.run.outputs.output_dir:
        raise missing_parameter("run.outputs.output_dir")
    return run_job(node, config.workers, evaluator_job(config.run, config.agent_settings, config.provenance))
