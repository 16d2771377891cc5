"""Defines the interface for a kind of agent, such as a checkpoint, a policy server or a scripted expert.

Each kind says which flags select it, what it needs and how it is created. A kind imports its own libraries only once it
is selected, because `--help` and every run import all kinds.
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
    """Holds the values of the `--policy_server.*` flags."""

    type: str = ""
    endpoint: str = ""
    preset: str = ""
    replan_steps: int | None = None
    deployment: str = ""


@dataclass(frozen=True)
class AgentFlags:
    """Holds the flags that select and configure the agent, before any file or server that they name is looked up."""

    name: str = ""  # The value of --agent.
    has_command: bool = False  # Whether --agent_command was given.
    policy: dict[str, str] = field(default_factory=dict)  # The --policy.* flags.
    # In a resumed run, the hashes of the checkpoints that the run has already scored, by training step.
    scored_steps: dict[int, str] = field(default_factory=dict)
    rename_map: dict[str, str] | None = None
    tf32: bool | None = True
    torch_threads: int | None = None
    batch_size: int = 0  # 0 asks for the default.
    server: ServerFlags = ServerFlags()
    teleop: dict[str, str] = field(default_factory=dict)  # The --teleop.* flags.
    teleop_map: str = ""
    teleop_hz: float | None = None


@dataclass(frozen=True)
class AgentKind(AgentSpec):
    """Extends an agent's settings with methods that read them from command-line flags and create the agents."""

    usage: ClassVar[str] = ""  # The flag that selects this kind. It is empty if only the Python API can.

    @property
    def is_dispensable(self) -> bool:
        """Return whether the run should still score its other agents if this agent cannot be loaded."""
        return False

    def speed_advice(self, batch_size: int) -> str:
        """Return a hint about a flag that would make this agent faster, or "" if there is none.

        `batch_size` is the batch size that the hint may suggest.
        """
        return ""

    @classmethod
    def is_chosen(cls, flags: AgentFlags) -> bool:
        """Return whether the flags select this kind of agent. Raise a UsageError if its flags are incomplete."""
        return flags.name == cls.kind

    @classmethod
    def env_defaults(cls, flags: AgentFlags, given: Mapping[str, str]) -> dict[str, str]:
        """Return the `--env.*` flags that this agent needs, except for those that the user has already `given`."""
        return {}

    @classmethod
    def from_flags(cls, flags: AgentFlags, run: RunSpec) -> Self:
        """Build the agent's settings from the flags, looking up any checkpoint or server that the flags name.

        `run` must already hold the benchmark settings that were derived from the `--env.*` flags.
        """
        return cls()

    @classmethod
    def from_options(cls, options: Json) -> Self:
        """Rebuild the agent's settings from JSON, which is how they reach the ROS node that runs the agent."""
        if "conditions" not in options:
            return cls(**options)
        conditions: Json = {name: tuple(x) if isinstance(x, list) else x for name, x in options["conditions"].items()}
        return cls(**options | {"conditions": Conditions(**conditions)})

    @classmethod
    def all_from_flags(cls, flags: AgentFlags, run: RunSpec) -> Sequence[Self]:
        """Return the settings of every agent that the flags name, such as each checkpoint in a list."""
        return [cls.from_flags(flags, run)]

    def make(self, description: Description, count: int) -> Sequence[Agent]:
        """Create one agent for each of `count` sims. `description` gives the observations and actions of every sim."""
        raise UsageError(f"The policy node cannot run an agent of the kind '{self.kind}'. Choose a different kind.")

    def make_for_batches(self, description: Description, count: int, lanes: int) -> Sequence[BatchAgent]:
        """Create `count` agents, each of which chooses the actions for one batch of sims.

        `lanes` is the number of inferences that may run at once. Agents i and j can act at the same time if `i % lanes
        != j % lanes`.
        """
        from .base import OneRow

        return [OneRow(agent) for agent in self.make(description, count)]
