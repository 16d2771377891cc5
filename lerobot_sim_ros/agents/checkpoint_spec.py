"""The kind of agent that `--policy.path` chooses. Torch is imported only once it is chosen."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self, override

from ..core.errors import UsageError
from ..core.inference import INFERENCES
from ..core.privacy import without_paths
from ..core.settings import Effect, Json, setting
from ..core.spec import RunSpec
from .agent_kind import AgentFlags, AgentKind
from .checkpoint_list import checkpoint_paths, short_names, training_runs, training_step, with_steps

if TYPE_CHECKING:
    from ..core.records import Description
    from .base import BatchAgent

SMALL_FRAMES = 128 * 128


@dataclass(frozen=True)
class CheckpointSpec(AgentKind):
    """A saved LeRobot policy."""

    kind = "checkpoint"
    usage = "--policy.path=CHECKPOINT"
    sees_images = True
    is_lerobot_policy = True
    has_weights = True
    inferences = INFERENCES

    path: str = setting(Effect.NONE, "")  # a folder, or for a cluster the Hub id
    revision: str | None = setting(Effect.NOTED, None)
    sha256: str = setting(Effect.SCORE, "")
    base_sha256: str = setting(Effect.SCORE, "")  # of an adapter's base model
    policy_source: str = setting(Effect.SCORE, "")  # the digest of a plugin's code
    top_folder_sha256: str = setting(Effect.NONE, "")  # for a run that may be joined with one of format 4 or less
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
    short_name: str = setting(Effect.NONE, "")
    training_run: str = setting(Effect.NONE, "")  # its name, where the run has checkpoints of several
    training_step: int | None = setting(Effect.NONE, None)
    was_found: bool = setting(Effect.NONE, False)  # in a training run, whose others are scored if this one cannot be
    known_fault: str = setting(Effect.NONE, "")
    is_compiled: bool = setting(Effect.NONE, False)
    weights_gb: float = setting(Effect.NONE, 0.0)
    env: dict[str, str] = setting(Effect.NONE, dict)  # the run's --env.* flags, for the env's processors
    plugins: Sequence[str] = setting(Effect.NONE, ())
    allow: Sequence[str] = setting(Effect.NONE, ())  # the run's
    conditions: Json = setting(Effect.NONE, dict)  # likewise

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
    def all_from_flags(cls, flags: AgentFlags, run: RunSpec) -> Sequence[Self]:
        paths = with_steps(checkpoint_paths(flags.policy["path"]), flags.scored_steps)
        readable: dict[str, Self] = {}
        faults: dict[str, str] = {}
        for path, was_found in paths.items():
            try:
                if was_found and not Path(path).is_dir():  # or it would be looked for on the Hub
                    raise UsageError(f"The checkpoint {path} has been deleted.")
                spec = cls.from_flags(replace(flags, policy={**flags.policy, "path": path}), run)
                readable[path] = replace(spec, was_found=was_found)
            except (UsageError, OSError) as error:
                if not was_found:
                    raise
                faults[path] = str(error)
        if not readable:
            raise UsageError(next(iter(faults.values())))
        sibling = next(iter(readable.values()))
        specs = [readable.get(path) or sibling._unreadable(path, faults[path], flags) for path in paths]
        if len(devices := sorted({spec.overrides["device"] for spec in specs})) > 1:
            raise UsageError(f"The checkpoints are set to several devices: {', '.join(devices)}. Pass --policy.device.")
        named = zip(specs, short_names(list(paths)), training_runs([Path(spec.path) for spec in specs]), strict=True)
        return [replace(spec, short_name=name, training_run=training) for spec, name, training in named]

    def _unreadable(self, path: str, fault: str, flags: AgentFlags) -> Self:
        """Return a stand-in for another checkpoint, so that the results name it and keep the episodes that it has."""
        folder = Path(path).expanduser().resolve()
        step = training_step(folder)
        sha256 = flags.scored_steps.get(step or 0, "")
        unknown = replace(self, sha256=sha256, top_folder_sha256="", was_found=True, known_fault=fault)
        return replace(unknown, path=str(folder), given_path=path, training_step=step)

    @classmethod
    @override
    def from_flags(cls, flags: AgentFlags, run: RunSpec) -> Self:
        from ..core.console import announce_import, say_once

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
            say_once(f"note: --policy.device={device} is not available here. Using {config.device}.")
            device = str(config.device)
        rename_map, base = flags.rename_map, files.base_weights(folder, config)
        if rename_map is None and (rename_map := files.stored_rename_map(folder, config)):
            say_once(f"note: using the rename map that the checkpoint stores: {json.dumps(rename_map)}")
        compiling = files.compile_settings(config)
        if unasked := [name for name in compiling if name not in overrides]:
            say_once(
                f"note: Running the checkpoint uncompiled. --policy.{unasked[0]}=true compiles it, as in training."
            )
        may_be_joined = run.outputs.resume or run.episodes.shard != (0, 1)
        return cls(
            path=path if commit and run.resources.ray_address else str(folder),  # other machines have other caches
            revision=commit,
            sha256=files.fingerprint(folder, config),
            policy_source=files.plugin_source(folder, config),
            top_folder_sha256=files.top_folder_fingerprint(folder) if may_be_joined else "",
            is_compiled=compiling != unasked,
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
            training_step=training_step(folder),
            weights_gb=sum(file.stat().st_size for file in (*folder.glob("*.safetensors"), *base)) / 1e9,
            env=split_plugins(run.benchmark.env_flags)[0],
            plugins=[*run.benchmark.simulator.plugins, *plugins],
            allow=run.allowed,
            conditions=asdict(run.conditions),
        )

    @override
    def make_for_batches(self, description: Description, count: int, lanes: int) -> Sequence[BatchAgent]:
        from .checkpoint import Checkpoint

        if self.known_fault:
            raise UsageError(self.known_fault)
        return Checkpoint(self, description, will_fork=lanes > 1).agents(count, lanes)

    @property
    @override
    def name(self) -> str:
        return self.short_name

    @property
    @override
    def compiles(self) -> bool:
        return self.is_compiled

    @property
    @override
    def is_dispensable(self) -> bool:
        return self.was_found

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
        if self.on_gpu or self.batch_size > 1 or self.is_compiled:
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
        return 1 if self.on_gpu or self.is_compiled else max(1, cores // self.torch_threads)

    @override
    def identity(self) -> Json:
        identity = super().identity()
        del identity["torch_threads" if self.on_gpu else "tf32"]  # it has no effect on this device
        return {
            name: value for name, value in identity.items() if value or name not in ("base_sha256", "policy_source")
        }

    @override
    def summary(self) -> Json:
        base = {"base_sha256": self.base_sha256} if self.base_sha256 else {}
        files = {"path": without_paths(self.given_path), "sha256": self.sha256, **base}
        return {**super().summary(), **files, "batch_size": self.batch_size}

    @override
    def provenance(self) -> Json:
        checkpoint = {name: value for name, value in self.summary().items() if name not in ("kind", "batch_size")}
        if self.top_folder_sha256 not in ("", self.sha256):
            checkpoint["top_folder_sha256"] = self.top_folder_sha256
        if self.training_step is not None:
            checkpoint |= {"training_run": self.training_run, "training_step": self.training_step}
        how = {"device": self.overrides["device"], "torch_threads": self.torch_threads, "batch_size": self.batch_size}
        return {"checkpoint": checkpoint, **how}
