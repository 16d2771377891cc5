"""The kinds of agent. Each says which flags choose it, what it needs and how it is made.

A kind imports its own libraries only once it is chosen, since `--help` and every run import this module.
"""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar, Self, override

from ..core.agent_spec import AgentSpec
from ..core.errors import UsageError, require_known
from ..core.privacy import without_paths
from ..core.settings import Effect, Json, setting
from ..core.spec import RunSpec

if TYPE_CHECKING:
    from ..core.records import Description
    from .base import Agent, BatchAgent

SMALL_FRAMES = 128 * 128


@dataclass(frozen=True)
class AgentFlags:
    """What the user said about who drives, before any of it is looked up."""

    name: str = ""  # --agent
    policy: dict[str, str] = field(default_factory=dict)  # --policy.*
    rename_map: dict[str, str] | None = None
    tf32: bool | None = True
    torch_threads: int | None = None
    batch_size: int = 0  # 0: the default
    teleop: dict[str, str] = field(default_factory=dict)  # --teleop.*
    teleop_map: str = ""
    teleop_hz: float | None = None


@dataclass(frozen=True)
class AgentKind(AgentSpec):
    """An `AgentSpec` that can be read from flags and turned into agents."""

    usage: ClassVar[str] = ""  # the flag that chooses it; empty if only the Python API can

    @classmethod
    def is_chosen(cls, flags: AgentFlags) -> bool:
        """Whether the flags ask for this kind. Raises if they do so by halves."""
        return flags.name == cls.kind

    @classmethod
    def from_flags(cls, flags: AgentFlags, run: RunSpec) -> Self:
        """Look up what the flags name, for a run whose benchmark is known."""
        return cls()

    def make(self, description: Description, count: int) -> Sequence[Agent]:
        """One agent for each of `count` sims that match the description."""
        raise UsageError(f"A policy node cannot be the agent '{self.kind}'.")

    def make_for_batches(self, description: Description, count: int, lanes: int) -> Sequence[BatchAgent]:
        """One agent for each of `count` batches. Those whose numbers differ mod `lanes` can act at the same time."""
        from .base import OneRow

        return [OneRow(agent) for agent in self.make(description, count)]


@dataclass(frozen=True)
class CheckpointSpec(AgentKind):
    """A saved LeRobot policy."""

    kind = "checkpoint"
    usage = "--policy.path=CHECKPOINT"
    sees_images = True
    is_lerobot_policy = True
    has_weights = True

    path: str = setting(Effect.NONE, "")  # a folder, or for a cluster the Hub id
    revision: str | None = setting(Effect.NOTED, None)
    sha256: str = setting(Effect.SCORE, "")
    base_sha256: str = setting(Effect.SCORE, "")  # of an adapter's base model
    overrides: dict[str, str] = setting(Effect.SCORE, dict)  # --policy.* flags, and always the device
    rename_map: dict[str, str] = setting(Effect.SCORE, dict)
    torch: str = setting(Effect.SCORE, "")  # its version
    tf32: bool | None = setting(Effect.SCORE, True)
    torch_threads: int = setting(Effect.SCORE, 1)
    batch_size: int = setting(Effect.SCORE, 1)
    batch_is_guess: bool = setting(Effect.NONE, False)
    pixels: int = setting(Effect.NONE, 0)  # of the frames of one observation
    gpus: int = setting(Effect.NONE, 1)  # how many the device "cuda" stands for
    type: str = setting(Effect.NOTED, "")  # lerobot's name for the policy
    given_path: str = setting(Effect.NONE, "")  # as the user wrote it
    weights_gb: float = setting(Effect.NONE, 0.0)
    env: dict[str, str] = setting(Effect.NONE, dict)  # the run's --env.* flags, for the env's processors
    plugins: Sequence[str] = setting(Effect.NONE, ())
    allow: Sequence[str] = setting(Effect.NONE, ())  # the run's

    @classmethod
    @override
    def is_chosen(cls, flags: AgentFlags) -> bool:
        if flags.policy and "path" not in flags.policy:
            first = next(iter(flags.policy))
            raise UsageError(f"--policy.{first} needs --policy.path: only a saved checkpoint can drive.")
        if flags.rename_map and not flags.policy:
            raise UsageError("--rename_map renames a checkpoint's inputs, so it needs --policy.path.")
        return bool(flags.policy)

    @classmethod
    @override
    def from_flags(cls, flags: AgentFlags, run: RunSpec) -> Self:
        from ..core.console import announce_import, say

        announce_import("for the checkpoint")
        import torch

        from ..core.lerobot_configs import load_plugins, split_plugins
        from . import checkpoint  # noqa: F401  (once, here, and not in each forked policy node)
        from . import checkpoint_files as files

        overrides, plugins = split_plugins(flags.policy)
        path, revision = overrides.pop("path"), overrides.pop("pretrained_revision", None)
        load_plugins(plugins)
        folder, commit = files.locate(path, revision)
        config = files.read_config(folder, overrides)
        device = overrides.get("device", str(config.device))
        if device != config.device and not run.resources.ray_address:
            say(f"note: --policy.device={device} is not available here. Using {config.device}.")
            device = str(config.device)
        rename_map, base = flags.rename_map, files.base_weights(folder, config)
        if rename_map is None and (rename_map := files.stored_rename_map(folder, config)):
            say(f"note: using the rename map that the checkpoint stores: {json.dumps(rename_map)}")
        return cls(
            path=path if commit and run.resources.ray_address else str(folder),  # other machines have other caches
            revision=commit,
            sha256=files.fingerprint(folder),
            base_sha256=files.hash_files(base) if base else "",
            overrides={**overrides, "device": device},
            rename_map=rename_map or {},
            torch=str(torch.__version__),
            tf32=flags.tf32,
            torch_threads=flags.torch_threads or torch.get_num_threads(),
            pixels=sum(math.prod(camera.shape[1:]) for camera in config.image_features.values()),
            gpus=torch.cuda.device_count() if device == "cuda" and not run.resources.ray_address else 1,
            type=config.type,
            given_path=path,
            weights_gb=sum(file.stat().st_size for file in (*folder.glob("*.safetensors"), *base)) / 1e9,
            env=split_plugins(run.benchmark.env_flags)[0],
            plugins=[*run.benchmark.simulator.plugins, *plugins],
            allow=run.allowed,
        )

    @override
    def make_for_batches(self, description: Description, count: int, lanes: int) -> Sequence[BatchAgent]:
        from .checkpoint import Checkpoint

        return Checkpoint(self, description, will_fork=lanes > 1).agents(count, lanes)

    @property
    @override
    def on_gpu(self) -> bool:
        return self.overrides["device"] != "cpu"

    @property
    @override
    def memory_gb(self) -> float:
        return 0.7 + 2.5 * self.weights_gb  # loading holds the weights twice, also on their way to a GPU

    @property
    @override
    def rows(self) -> int:
        return self.batch_size

    @property
    @override
    def may_shrink_batch(self) -> bool:
        return self.batch_is_guess

    @override
    def with_batch(self, rows: int, may_shrink: bool) -> Self:
        return replace(self, batch_size=rows, batch_is_guess=may_shrink)

    @override
    def speed_advice(self, batch_size: int) -> str:
        if self.on_gpu or self.batch_size > 1:
            return ""
        if batch_size > 1 and (self.type == "diffusion" or (self.type == "act" and self.pixels <= SMALL_FRAMES)):
            return f"--eval.batch_size={batch_size} would be faster"  # on a CPU, where weights outweigh pixels
        return "--torch_threads=1 may be faster, with an inference on each core" if self.torch_threads > 1 else ""

    @override
    def on_each_device(self) -> Sequence[Self]:
        if self.gpus == 1:
            return (self,)
        return [replace(self, overrides={**self.overrides, "device": f"cuda:{i}"}, gpus=1) for i in range(self.gpus)]

    @override
    def inferences_at_once(self, cores: int) -> int:
        return 1 if self.on_gpu else max(1, cores // self.torch_threads)

    @override
    def identity(self) -> Json:
        identity = super().identity()
        del identity["torch_threads" if self.on_gpu else "tf32"]  # it has no effect on this device
        if not self.base_sha256:
            del identity["base_sha256"]
        return identity

    @override
    def summary(self) -> Json:
        base = {"base_sha256": self.base_sha256} if self.base_sha256 else {}
        files = {"path": without_paths(self.given_path), "sha256": self.sha256, **base}
        return {**super().summary(), **files, "batch_size": self.batch_size}

    @override
    def provenance(self) -> Json:
        checkpoint = {name: value for name, value in self.summary().items() if name not in ("kind", "batch_size")}
        how = {"device": self.overrides["device"], "torch_threads": self.torch_threads, "batch_size": self.batch_size}
        return {"checkpoint": checkpoint, **how}


@dataclass(frozen=True)
class ExpertSpec(AgentKind):
    """The benchmark's scripted expert."""

    kind = "expert"
    usage = "--agent=expert"
    needs_privileged_state = True

    factory: str = setting(Effect.NONE, "")  # MODULE:FUNCTION; the benchmark decides it

    @classmethod
    @override
    def from_flags(cls, flags: AgentFlags, run: RunSpec) -> Self:
        from ..core.manifest import local_benchmarks

        if not run.benchmark.expert:
            having = ", ".join(name for name, entry in local_benchmarks().items() if entry.expert)
            raise UsageError(f"{run.benchmark.simulator.type} has no scripted expert. These have: {having}")
        return cls(run.benchmark.expert)

    @override
    def make(self, description: Description, count: int) -> Sequence[Agent]:
        from .base import ExpertAgent

        return [ExpertAgent(self.factory) for _ in range(count)]


@dataclass(frozen=True)
class RandomSpec(AgentKind):
    """Random actions, seeded by the episode."""

    kind = "random"
    usage = "--agent=random"

    @override
    def make(self, description: Description, count: int) -> Sequence[Agent]:
        from .base import RandomAgent

        return [RandomAgent(description) for _ in range(count)]


@dataclass(frozen=True)
class ExternalSpec(AgentKind):
    """The user's own node."""

    kind = "external"
    usage = "--agent=external"
    has_node = False
    sees_images = True
    is_single = True


@dataclass(frozen=True)
class TeleopSpec(AgentKind):
    """A person, through one of lerobot's teleoperators."""

    kind = "teleop"
    usage = "--teleop.type=TYPE"
    is_person = True
    is_single = True
    survives_fork = False  # its libraries connect to the display as they are imported, which a fork would share

    flags: dict[str, str] = setting(Effect.NONE, dict)  # --teleop.* flags
    plugins: Sequence[str] = setting(Effect.NONE, ())
    map_path: str = setting(Effect.NONE, "")  # empty: the shipped map of this teleoperator, if there is one
    rate_hz: float | None = setting(Effect.NONE, None)

    @classmethod
    @override
    def is_chosen(cls, flags: AgentFlags) -> bool:
        return bool(flags.teleop)

    @classmethod
    @override
    def from_flags(cls, flags: AgentFlags, run: RunSpec) -> Self:
        from ..core.lerobot_configs import split_plugins
        from .teleop import teleoperator_config

        spec = cls(*split_plugins(flags.teleop), flags.teleop_map, flags.teleop_hz)
        teleoperator_config(spec)  # refuses wrong flags before any node starts
        return spec

    @override
    def make(self, description: Description, count: int) -> Sequence[Agent]:
        from .teleop import TeleopAgent

        return [TeleopAgent(self, description)]

    @override
    def summary(self) -> Json:
        return {**super().summary(), "type": self.flags["type"]}


@dataclass(frozen=True)
class PythonObjectSpec(AgentKind):
    """An object in the process that called the Python API. The policy node only passes steps to it."""

    kind = "python_object"
    sees_images = True
    is_single = True
    is_repeatable = False
    runs_in_caller = True

    address: str = setting(Effect.NONE, "")  # the name of the abstract Unix socket at which the caller listens
    type: str = setting(Effect.NOTED, "")  # the name of the object's class

    @override
    def make(self, description: Description, count: int) -> Sequence[Agent]:
        from .relay import RelayAgent

        return [RelayAgent(self.address, description)]

    @override
    def provenance(self) -> Json:
        return {**super().provenance(), "agent_class": self.type}


@dataclass(frozen=True)
class PolicyInMemorySpec(PythonObjectSpec):
    """A LeRobot policy in the process that called the Python API."""

    kind = "policy_in_memory"
    is_lerobot_policy = True

    device: str = setting(Effect.NONE, "")  # as the caller has it, like the following
    torch_threads: int = setting(Effect.NONE, 0)

    @override
    def provenance(self) -> Json:
        return {**super().provenance(), "device": self.device, "torch_threads": self.torch_threads}


KINDS: dict[str, type[AgentKind]] = {
    spec.kind: spec
    for spec in (CheckpointSpec, ExpertSpec, RandomSpec, ExternalSpec, TeleopSpec, PythonObjectSpec, PolicyInMemorySpec)
}


def kind_named(name: str) -> type[AgentKind]:
    """The kind that a stored file or a ROS parameter names."""
    require_known("agent", [name], KINDS)
    return KINDS[name]


def chosen_kind(flags: AgentFlags, person_allowed: bool) -> type[AgentKind]:
    """The one kind that the flags ask for. It imports nothing, so a mistake is reported at once."""
    offered = [kind for kind in KINDS.values() if kind.usage and (person_allowed or not kind.is_person)]
    chosen = [kind for kind in offered if kind.is_chosen(flags)]
    if len(chosen) != 1:
        raise UsageError(f"Say who drives, with exactly one of: {', '.join(kind.usage for kind in offered)}")
    return chosen[0]
