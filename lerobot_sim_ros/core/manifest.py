"""`config/benchmarks.yaml`: what this package knows about each of lerobot's env types."""

from dataclasses import dataclass, field
from functools import cache

from .settings import Json
from .system.files import shipped
from .system.reading import read_yaml


@dataclass(frozen=True)
class Entry:
    """One benchmark that runs locally. The file's header explains the fields."""

    extra: str
    module: str
    suites: list[str]
    smoke: Json
    max_episode_steps: int
    parity: bool
    reference: Json
    rename_map: dict[str, str] = field(default_factory=dict)
    worker_memory_gb: float = 1.0
    expert: str = ""


@cache
def local_benchmarks() -> dict[str, Entry]:
    """The benchmarks that ship with this package, by env type."""
    return {name: Entry(**entry) for name, entry in read_yaml(shipped("config/benchmarks.yaml"))["local"].items()}


@cache
def served_benchmarks() -> dict[str, str]:
    """Env types that need their own environment or a GPU, each with what its `--env.task` takes."""
    return dict(read_yaml(shipped("config/benchmarks.yaml"))["served"])
