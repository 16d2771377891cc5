"""What each kind of agent says: which flags choose it, what it needs and how it is made.

A kind imports its own libraries only once it is chosen, since `--help` and every run import all kinds.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Self

from ..core.errors import UsageError
from ..core.run.agent_spec import AgentSpec
from ..core.run.spec import Conditions, RunSpec
from ..core.settings import Json

if TYPE_CHECKING:
    from ..core.episode.description import Description
    from .base import Agent, BatchAgent


@dataclass(frozen=True)
class ServerFlags:
    """`--policy_server.*`."""

    type: str = ""
    endpoint: str = ""
    preset: str = ""
    replan_steps: int | None = None
    deployment: str = ""


@dataclass(frozen=True)
class AgentFlags:
    """What the user said about who drives, before any of it is looked up."""

    name: str = ""  # --agent
    has_command: bool = False  # --agent_command
    policy: dict[str, str] = field(default_factory=dict)  # --policy.*
    scored_steps: dict[int, str] = field(default_factory=dict)  # of a resumed run: its checkpoints' digests, by step
    rename_map: dict[str, str] | None = None
    tf32: bool | None = True
    torch_threads: int | None = None
    batch_size: int = 0  # 0: the default
    server: ServerFlags = ServerFlags()
    teleop: dict[str, str] = field(default_factory=dict)  # --teleop.*
    teleop_map: str = ""
    teleop_hz: float | None = None


@dataclass(frozen=True)
class AgentKind(AgentSpec):
    """An `AgentSpec` that can be read from flags and turned into agents."""

    usage: ClassVar[str] = ""  # the flag that chooses it; empty if only the Python API can

    @property
    def is_dispensable(self) -> bool:
        """Whether the run's other agents are scored even if this agent cannot be loaded."""
        return False

    def speed_advice(self, batch_size: int) -> str:
        """Name a flag that would speed up this agent in a run that could have batches of that size, or return ""."""
        return ""

    @classmethod
    def is_chosen(cls, flags: AgentFlags) -> bool:
        """Whether the flags ask for this kind. Raises if they do so by halves."""
        return flags.name == cls.kind

    @classmethod
    def env_defaults(cls, flags: AgentFlags, given: Mapping[str, str]) -> dict[str, str]:
        """The `--env.*` flags that this agent needs, of those that are not given."""
        return {}

    @classmethod
    def from_flags(cls, flags: AgentFlags, run: RunSpec) -> Self:
        """Look up what the flags name, for a run whose benchmark is known."""
        return cls()

    @classmethod
    def from_options(cls, options: Json) -> Self:
        """Rebuild an agent's settings from the JSON in which its policy node gets them."""
        if "conditions" not in options:
            return cls(**options)
        conditions: Json = {name: tuple(x) if isinstance(x, list) else x for name, x in options["conditions"].items()}
        return cls(**options | {"conditions": Conditions(**conditions)})

    @classmethod
    def all_from_flags(cls, flags: AgentFlags, run: RunSpec) -> Sequence[Self]:
        """Each agent that the flags name."""
        return [cls.from_flags(flags, run)]

    def make(self, description: Description, count: int) -> Sequence[Agent]:
        """One agent for each of `count` sims that match the description."""
        raise UsageError(f"A policy node cannot be the agent '{self.kind}'.")

    def make_for_batches(self, description: Description, count: int, lanes: int) -> Sequence[BatchAgent]:
        """One agent for each of `count` batches. Those whose numbers differ mod `lanes` can act at the same time."""
        from .base import OneRow

        return [OneRow(agent) for agent in self.make(description, count)]
