"""Defines the dataclass that each command's flags fill in. `commands.py` maps the flags to the fields."""

from dataclasses import dataclass, field

from ...agents.agent_kind import AgentFlags
from ...core.run.spec import DatasetSpec, RunSpec


@dataclass(frozen=True)
class RunRequest:
    """Holds the flags of `eval`, `record` or `sim`, before `cli/resolving` looks up the benchmark and the agent."""

    run: RunSpec = field(default_factory=RunSpec)
    agent: AgentFlags = field(default_factory=AgentFlags)
    job_name: str = ""
    print_plan: bool = False


@dataclass(frozen=True)
class ReplayRequest:
    """Holds the flags of the `replay` command."""

    tasks: tuple[str, ...] = ()
    episodes: tuple[str, ...] = ()
    latency_ms: float | None = None
    agent: str = ""
    condition: str = ""
    inference: str = ""
    video_dir: str = ""
    dataset: DatasetSpec = field(default_factory=DatasetSpec)
    resume: bool = False
    play: bool = False
    rate: float = 1.0
    env_flags: dict[str, str] = field(default_factory=dict)
    namespace: str = ""
    network: bool = False


@dataclass(frozen=True)
class MergeRequest:
    """Holds the flags of the `merge` command."""

    output_dir: str = ""
    fail_below: float = 0.0  # In percent.
    allowed: tuple[str, ...] = ()


@dataclass(frozen=True)
class CompareRequest:
    """Holds the flags of the `compare` command."""

    alpha: float = 0.05


@dataclass(frozen=True)
class CheckRequest:
    """Holds the flags of the `check` command."""

    env_flags: dict[str, str] = field(default_factory=dict)
    steps: int = 8
    output_dir: str = ""


@dataclass(frozen=True)
class ListRequest:
    """Holds the flags of the `list` command."""

    env_flags: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ConvertRequest:
    """Holds the flags of the `convert` command."""

    output_dir: str = ""
