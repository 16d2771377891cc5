"""What each command's flags fill in. `commands.py` says which flag goes to which field."""

from dataclasses import dataclass, field

from ...agents.agent_kind import AgentFlags
from ...core.run.spec import DatasetSpec, RunSpec


@dataclass(frozen=True)
class RunRequest:
    """`eval`, `record` and `sim`. `resolve.py` completes the run from lerobot, the checkpoint and the disk."""

    run: RunSpec = field(default_factory=RunSpec)
    agent: AgentFlags = field(default_factory=AgentFlags)
    job_name: str = ""
    print_plan: bool = False


@dataclass(frozen=True)
class ReplayRequest:
    """`replay`."""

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
    """`merge`."""

    output_dir: str = ""
    fail_below: float = 0.0  # percent
    allowed: tuple[str, ...] = ()


@dataclass(frozen=True)
class CompareRequest:
    """`compare`."""

    alpha: float = 0.05


@dataclass(frozen=True)
class CheckRequest:
    """`check`."""

    env_flags: dict[str, str] = field(default_factory=dict)
    steps: int = 8
    output_dir: str = ""


@dataclass(frozen=True)
class ListRequest:
    """`list`."""

    env_flags: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ConvertRequest:
    """`convert`."""

    output_dir: str = ""
