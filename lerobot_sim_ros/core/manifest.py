"""Reads `config/benchmarks.yaml`, which lists the lerobot env types that this package knows."""

from dataclasses import dataclass, field
from functools import cache

from .settings import Json
from .system.files import shipped
from .system.reading import read_yaml


@dataclass(frozen=True)
class Entry:
    """Describes one benchmark that runs locally. The top comment of `config/benchmarks.yaml` explains the fields."""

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
def _manifest() -> Json:
    return read_yaml(shipped("config/benchmarks.yaml"))


@cache
def local_benchmarks() -> dict[str, Entry]:
    """Return the built-in benchmarks that run locally, by their `--env.type`."""
    return {name: Entry(**entry) for name, entry in _manifest()["local"].items()}


@cache
def served_benchmarks() -> dict[str, str]:
    """Return the benchmarks that must run in an env server: each `--env.type`, and what its `--env.task` accepts."""
    return dict(_manifest()["served"])


def target_frame_turn(env_type: str) -> float:
    """Return the angle about z, in degrees, from the hand frame in a benchmark's state to that of its targets."""
    return float(_manifest()["target_frame_turns"].get(env_type, 0))
