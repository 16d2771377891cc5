"""Turns `--policy.*` flags into checkpoint agents. It imports torch only when the flags name a checkpoint."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self, override

from ...core.errors import UsageError
from ...core.run.spec import RunSpec
from ..agent_kind import AgentFlags, AgentKind
from .paths import checkpoint_paths, short_names, training_runs, training_step, with_steps
from .spec import CheckpointSpec

if TYPE_CHECKING:
    from ...core.episode.description import Description
    from ..base import BatchAgent

SMALL_FRAMES = 128 * 128


@dataclass(frozen=True)
class CheckpointKind(CheckpointSpec, AgentKind):
    """Describes an agent that is a saved LeRobot policy, which `--policy.path` selects."""

    usage = "--policy.path=CHECKPOINT"

    @property
    @override
    def is_dispensable(self) -> bool:
        return self.is_from_training_run

    @override
    def speed_advice(self, batch_size: int) -> str:
        if self.footprint.on_gpu or self.batch_size > 1 or self.is_compiled:
            return ""
        if batch_size > 1 and (self.type == "diffusion" or (self.type == "act" and self.pixels <= SMALL_FRAMES)):
            # On a CPU, batching helps if reading the weights takes longer than processing the images.
            return f"--eval.batch_size={batch_size} would be faster"
        return (
            "--torch_threads=1 may be faster, by running one inference on each core" if self.torch_threads > 1 else ""
        )

    @classmethod
    @override
    def is_chosen(cls, flags: AgentFlags) -> bool:
        if flags.policy and "path" not in flags.policy:
            first = next(iter(flags.policy))
            raise UsageError(f"--policy.{first} needs --policy.path, because only a saved checkpoint can be the agent.")
        if flags.rename_map and not flags.policy:
            raise UsageError("--rename_map renames a checkpoint's inputs, so it needs --policy.path.")
        return bool(flags.policy)

    @classmethod
    @override
    def all_from_flags(cls, flags: AgentFlags, run: RunSpec) -> Sequence[Self]:
        paths = with_steps(checkpoint_paths(flags.policy["path"]), flags.scored_steps)
        readable: dict[str, Self] = {}
        faults: dict[str, str] = {}
        for path, is_from_training_run in paths.items():
            try:
                if is_from_training_run and not Path(path).is_dir():  # Otherwise it would be looked up on the Hub.
                    raise UsageError(f"The checkpoint {path} has been deleted.")
                spec = cls.from_flags(replace(flags, policy={**flags.policy, "path": path}), run)
                readable[path] = replace(spec, is_from_training_run=is_from_training_run)
            except (UsageError, OSError) as error:
                if not is_from_training_run:
                    raise
                faults[path] = str(error)
        if not readable:
            raise UsageError(next(iter(faults.values())))
        sibling = next(iter(readable.values()))
        specs = [readable.get(path) or sibling._unreadable(path, faults[path], flags) for path in paths]
        if len(devices := sorted({spec.overrides["device"] for spec in specs})) > 1:
            raise UsageError(f"The checkpoints use different devices: {', '.join(devices)}. Pass --policy.device.")
        named = zip(specs, short_names(list(paths)), training_runs([Path(spec.path) for spec in specs]), strict=True)
        return [replace(spec, short_name=name, training_run=training) for spec, name, training in named]

    def _unreadable(self, path: str, fault: str, flags: AgentFlags) -> Self:
        """Return placeholder settings for the checkpoint at `path`, which cannot be read. They are based on `self`.

        With them, the results can still list the unreadable checkpoint, and keep the episodes that it has already run.
        """
        folder = Path(path).expanduser().resolve()
        step = training_step(folder)
        sha256 = flags.scored_steps.get(step or 0, "")
        unknown = replace(self, sha256=sha256, top_folder_sha256="", is_from_training_run=True, load_error=fault)
        return replace(unknown, path=str(folder), given_path=path, training_step=step)

    @classmethod
    @override
    def from_flags(cls, flags: AgentFlags, run: RunSpec) -> Self:
        from ...core.system.console import announce_import, say_once

        announce_import("for the checkpoint")
        import torch

        from ...core.lerobot_configs import load_plugins, split_plugins
        from . import files, loading  # noqa: F401  # Import `loading` once here, not in each forked policy node.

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
            say_once(f"note: Running the checkpoint uncompiled. --policy.{unasked[0]}=true compiles it as in training.")
        may_be_joined = run.outputs.resume or run.episodes.shard != (0, 1)
        return cls(
            # Keep the Hub id for Ray, because each machine has its own Hub cache.
            path=path if commit and run.resources.ray_address else str(folder),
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
            conditions=run.conditions,
        )

    @override
    def make_for_batches(self, description: Description, count: int, lanes: int) -> Sequence[BatchAgent]:
        from .loading import Checkpoint

        if self.load_error:
            raise UsageError(self.load_error)
        return Checkpoint(self, description, will_fork=lanes > 1).agents(count, lanes)
