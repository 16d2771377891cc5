"""The evaluator node: turns `is_success` into scores."""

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
    """The evaluator's parameters. Of the run's agent, it knows only the identity in `agent_settings`."""

    run: RunSpec
    workers: WorkerSpec = field(default_factory=WorkerSpec)
    agent_settings: Json = field(default_factory=lambda: {"agent": {"kind": "external"}})
    provenance: Provenance = field(default_factory=Provenance)


def run(node: RosNode, config: Config) -> int:
    """Score the episodes that the folder lacks. Returns the exit code."""
    if not config.run.outputs.output_dir:
        raise missing_parameter("run.outputs.output_dir")
    return run_job(node, config.workers, evaluator_job(config.run, config.agent_settings, config.provenance))
