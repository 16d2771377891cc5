"""Lists all kinds of agent, and defines the kinds that are too small for a package of their own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self, override

from ..core.errors import UsageError, require_known
from ..core.inference import INFERENCES
from ..core.run.agent_spec import Inputs, Origin
from ..core.run.spec import RunSpec
from ..core.settings import Effect, Json, setting
from ..core.system.privacy import salted_digest
from ..robot.profile import profile_digest
from .agent_kind import AgentFlags, AgentKind
from .checkpoint.kind import CheckpointKind
from .servers.kind import LerobotServerKind, PolicyServerKind
from .teleop_spec import TeleopSpec

if TYPE_CHECKING:
    from ..core.episode.description import Description
    from .base import Agent


@dataclass(frozen=True)
class ExpertKind(AgentKind):
    """Describes the benchmark's scripted expert, which `--agent=expert` selects."""

    kind = "expert"
    usage = "--agent=expert"
    inputs = Inputs.PRIVILEGED_STATE

    factory: str = setting(Effect.NONE, "")  # MODULE:FUNCTION, which comes from the benchmark.

    @classmethod
    @override
    def from_flags(cls, flags: AgentFlags, run: RunSpec) -> Self:
        from ..core.manifest import local_benchmarks

        if not run.benchmark.expert:
            names = ", ".join(name for name, entry in local_benchmarks().items() if entry.expert)
            raise UsageError(f"{run.benchmark.simulator.type} has no scripted expert. Benchmarks with one: {names}")
        return cls(run.benchmark.expert)

    @override
    def make(self, description: Description, count: int) -> Sequence[Agent]:
        from .base import ExpertAgent

        return [ExpertAgent(self.factory) for _ in range(count)]


@dataclass(frozen=True)
class RandomKind(AgentKind):
    """Describes the agent that samples random actions, using the episode's seed."""

    kind = "random"
    usage = "--agent=random"

    @override
    def make(self, description: Description, count: int) -> Sequence[Agent]:
        from .base import RandomAgent

        return [RandomAgent(description) for _ in range(count)]


@dataclass(frozen=True)
class ExternalKind(AgentKind):
    """Describes an agent that is the user's own ROS node, which the user starts separately."""

    kind = "external"
    usage = "--agent=external"
    origin = Origin.USER_NODE
    inputs = Inputs.IMAGES
    is_single = True
    is_opaque = True

    robot_profile: str = setting(Effect.SCORE, "")  # The digest of the robot profile.
    command_hz: float | None = setting(Effect.SCORE, None)
    restart: bool | None = setting(Effect.SCORE, None)
    command: str = setting(Effect.SCORE, "")  # The salted digest of --agent_command.

    @classmethod
    @override
    def is_chosen(cls, flags: AgentFlags) -> bool:
        return flags.name == cls.kind and not flags.has_command

    @classmethod
    @override
    def from_flags(cls, flags: AgentFlags, run: RunSpec) -> Self:
        robot = run.robot
        profile = "" if robot.profile is None else profile_digest(robot.profile)
        if not robot.agent_command:
            return cls(profile, robot.command_hz)
        return cls(profile, robot.command_hz, robot.agent_restart, salted_digest(robot.agent_command, run.outputs.salt))

    @override
    def identity(self) -> Json:
        given = {name: value for name, value in super().identity().items() if value not in ("", None)}
        return given | {"kind": ExternalKind.kind}

    @override
    def summary(self) -> Json:
        return {name: value for name, value in self.identity().items() if name != "command"}


@dataclass(frozen=True)
class CommandKind(ExternalKind):
    """Describes an agent that is the user's own ROS node, which each sim starts with `--agent_command`.

    The result files list this agent under the kind "external", together with a hash of the command.
    """

    kind = "command"
    usage = "--agent_command=COMMAND"
    is_single = False

    @classmethod
    @override
    def is_chosen(cls, flags: AgentFlags) -> bool:
        return flags.has_command


@dataclass(frozen=True)
class TeleopKind(TeleopSpec, AgentKind):
    """Describes an agent that is a person who uses one of lerobot's teleoperators."""

    usage = "--teleop.type=TYPE"

    @classmethod
    @override
    def is_chosen(cls, flags: AgentFlags) -> bool:
        return bool(flags.teleop)

    @classmethod
    @override
    def from_flags(cls, flags: AgentFlags, run: RunSpec) -> Self:
        from ..core.lerobot_configs import split_plugins
        from .teleop import teleoperator_config

        spec = cls(*split_plugins(flags.teleop), flags.teleop_map, flags.teleop_hz, run.allowed)
        teleoperator_config(spec)  # Refuse invalid flags before any node starts.
        return spec

    @override
    def make(self, description: Description, count: int) -> Sequence[Agent]:
        from .teleop import TeleopAgent

        return [TeleopAgent(self, description)]


@dataclass(frozen=True)
class PythonObjectKind(AgentKind):
    """Describes an agent that is an object in the process that called the Python API.

    The policy node only forwards observations to that process, and publishes the actions that come back.
    """

    kind = "python_object"
    inputs = Inputs.IMAGES
    is_single = True
    origin = Origin.CALLER

    address: str = setting(Effect.NONE, "")  # The abstract Unix socket on which the calling process listens.
    type: str = setting(Effect.NOTED, "")  # The name of the object's class.

    @override
    def make(self, description: Description, count: int) -> Sequence[Agent]:
        from .python.relay import RelayAgent

        return [RelayAgent(self.address, description)]

    @override
    def provenance(self) -> Json:
        return {**super().provenance(), "agent_class": self.type}


@dataclass(frozen=True)
class PolicyInMemoryKind(PythonObjectKind):
    """Describes an agent that is a LeRobot policy in the process that called the Python API."""

    kind = "policy_in_memory"
    is_lerobot_policy = True
    inferences = INFERENCES

    device: str = setting(Effect.NONE, "")  # The device and the thread count are those of the calling process.
    torch_threads: int = setting(Effect.NONE, 0)

    @override
    def provenance(self) -> Json:
        return {**super().provenance(), "device": self.device, "torch_threads": self.torch_threads}


KINDS: dict[str, type[AgentKind]] = {
    spec.kind: spec
    for spec in (
        CheckpointKind,
        PolicyServerKind,
        LerobotServerKind,
        ExpertKind,
        RandomKind,
        ExternalKind,
        CommandKind,
        TeleopKind,
        PythonObjectKind,
        PolicyInMemoryKind,
    )
}


def kind_named(name: str) -> type[AgentKind]:
    """Return the kind of agent that has this name in stored files and ROS parameters."""
    require_known("agent", [name], KINDS)
    return KINDS[name]


def chosen_kind(flags: AgentFlags, person_allowed: bool) -> type[AgentKind]:
    """Return the kind of agent that the flags select. Raise a UsageError unless they select exactly one.

    This imports no agent's libraries, so a mistake is reported at once.
    """
    offered = [kind for kind in KINDS.values() if kind.usage and (person_allowed or kind.origin is not Origin.PERSON)]
    chosen = [kind for kind in offered if kind.is_chosen(flags)]
    if len(chosen) != 1:
        usages = dict.fromkeys(kind.usage for kind in offered)
        raise UsageError(f"Choose the agent with exactly one of: {', '.join(usages)}")
    return chosen[0]
