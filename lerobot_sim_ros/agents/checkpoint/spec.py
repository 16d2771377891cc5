"""Defines the settings and the identity of a saved LeRobot policy, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, override

from ...core.inference import INFERENCES
from ...core.run.agent_spec import AgentSpec, Footprint, Inputs, Origin
from ...core.run.spec import Conditions
from ...core.settings import Effect, Json, setting
from ...core.system.privacy import without_paths


@dataclass(frozen=True)
class CheckpointSpec(AgentSpec):
    """Holds the settings of a saved LeRobot policy, and the hashes that identify it."""

    kind = "checkpoint"
    origin = Origin.CHECKPOINT
    inputs = Inputs.IMAGES
    is_lerobot_policy = True
    inferences = INFERENCES

    path: str = setting(Effect.NONE, "")  # A folder, or on a Ray cluster the Hub id.
    revision: str | None = setting(Effect.NOTED, None)
    sha256: str = setting(Effect.SCORE, "")
    base_sha256: str = setting(Effect.SCORE, "")  # The hash of a PEFT adapter's base model.
    policy_source: str = setting(Effect.SCORE, "")  # The hash of a plugin's code.
    # Older result files (formats 1 to 4) store this hash. It is set if the run may resume or be merged with them.
    top_folder_sha256: str = setting(Effect.NONE, "")
    overrides: dict[str, str] = setting(Effect.SCORE, dict)  # The --policy.* flags, and always the device.
    rename_map: dict[str, str] = setting(Effect.SCORE, dict)
    torch: str = setting(Effect.SCORE, "")  # The version of torch.
    tf32: bool | None = setting(Effect.SCORE, True)
    torch_threads: int = setting(Effect.SCORE, 1)
    batch_size: int = setting(Effect.SCORE, 1)
    batch_is_guess: bool = setting(Effect.NONE, False)
    pixels: int = setting(Effect.NONE, 0)  # The number of pixels in all frames of one observation.
    gpus: int = setting(Effect.NONE, 1)  # The number of GPUs that the device "cuda" stands for.
    type: str = setting(Effect.NOTED, "")  # lerobot's name for the policy type.
    given_path: str = setting(Effect.NONE, "")  # The path as the user wrote it.
    short_name: str = setting(Effect.NONE, "")
    # The name of the training run, if the checkpoints come from several training runs.
    training_run: str = setting(Effect.NONE, "")
    training_step: int | None = setting(Effect.NONE, None)
    # Whether it was found in a training run, whose other checkpoints are still scored if this one cannot be loaded.
    is_from_training_run: bool = setting(Effect.NONE, False)
    load_error: str = setting(Effect.NONE, "")
    is_compiled: bool = setting(Effect.NONE, False)
    weights_gb: float = setting(Effect.NONE, 0.0)
    env: dict[str, str] = setting(Effect.NONE, dict)  # The run's --env.* flags, for the env's processors.
    plugins: Sequence[str] = setting(Effect.NONE, ())
    allow: Sequence[str] = setting(Effect.NONE, ())  # The names in the run's --allow.
    conditions: Conditions = setting(Effect.NONE, Conditions)  # The run's latencies, conditions and inference types.

    @property
    @override
    def name(self) -> str:
        return self.short_name

    @property
    @override
    def footprint(self) -> Footprint:
        on_gpu = self.overrides["device"] != "cpu"
        return Footprint(
            memory_gb=0.7 + 2.5 * self.weights_gb,  # Loading holds the weights twice in main memory, even for a GPU.
            on_gpu=on_gpu,
            cores_per_inference=None if on_gpu or self.is_compiled else self.torch_threads,
            compiles=self.is_compiled,
            may_shrink=self.batch_is_guess,
        )

    @property
    @override
    def rows(self) -> int:
        return self.batch_size

    @override
    def with_batch(self, rows: int, may_shrink: bool) -> Self:
        return replace(self, batch_size=rows, batch_is_guess=may_shrink)

    @override
    def on_each_device(self) -> Sequence[Self]:
        if self.gpus == 1:
            return (self,)
        return [replace(self, overrides={**self.overrides, "device": f"cuda:{i}"}, gpus=1) for i in range(self.gpus)]

    @override
    def identity(self) -> Json:
        identity = super().identity()
        del identity["torch_threads" if self.footprint.on_gpu else "tf32"]  # That setting has no effect on this device.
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
