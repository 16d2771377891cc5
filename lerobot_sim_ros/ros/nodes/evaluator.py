"""The evaluator node: turns `is_success` into scores."""

from dataclasses import dataclass, field
from typing import ClassVar

from ...core.run.spec import RunSpec
from ...core.settings import Json
from ...jobs.evaluation.job import evaluator_job
from ..clients.workers import WorkerSpec, run_job
from ..node import RosNode
from ..parameters import missing_parameter


@dataclass(frozen=True)
class Config:
    """The evaluator's parameters. Of the run's agent, it knows only the identity in `agent_settings`."""

    NAMES: ClassVar = {
        "run.episodes": "eval",
        "run.conditions": "eval",
        "run.outputs": "eval",
        "run.benchmark.max_episode_steps": "eval.max_episode_steps",
        "run.benchmark.simulator.server": "eval.server",
        "agent_settings": "eval.settings",
        "provenance": "eval.provenance",
        "workers": "crew",
    }

    run: RunSpec
    workers: WorkerSpec = field(default_factory=WorkerSpec)
    agent_settings: Json = field(default_factory=lambda: {"agent": {"kind": "external"}})
    provenance: Json = field(default_factory=lambda: {"checkpoint": None})


def run(node: RosNode, config: Config) -> int:
    """Score the episodes that the folder lacks. Returns the exit code."""
    if not config.run.outputs.output_dir:
        raise missing_parameter("eval.output_dir")
    return run_job(node, config.workers, evaluator_job(config.run, config.agent_settings, config.provenance))
