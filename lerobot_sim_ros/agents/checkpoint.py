"""A LeRobot checkpoint as an agent, with the very calls of lerobot-eval's `rollout`."""

import copy
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from lerobot.envs import EnvConfig, descriptor_features, make_env_pre_post_processors, prepare_canonical_observation
from lerobot.policies import PreTrainedPolicy, get_policy_class, make_policy, make_pre_post_processors
from lerobot.processor import bind_relative_anchor, policy_output_to_transition, transition_to_policy_action
from lerobot.utils.random_utils import get_rng_state, set_rng_state, set_seed

from ..allowances import refuse_unless_allowed
from ..errors import RunError, UsageError, explain
from ..records import Description, EpisodeKey, Floats, Observation
from .admission import admit, as_descriptor, control_problem, image_size_problem, rename_problem
from .base import Decision
from .checkpoint_files import base_weights, fingerprint, hash_files, locate, read_config, stored_rename_map
from .configs import decode_choice, load_plugins
from .extras import install_advice
from .normalization import statistics_problem
from .queueing import ignores_frames_while_queued
from .weights import load_policy

# Preprocessor steps whose output depends on their input alone.
PURE_STEPS = {
    "RenameObservationsProcessorStep",
    "AddBatchDimensionProcessorStep",
    "DeviceProcessorStep",
    "NormalizerProcessorStep",
}


@dataclass(frozen=True)
class CheckpointOptions:
    path: str
    revision: str | None
    sha256: str
    overrides: dict[str, str]  # --policy.* flags
    env: dict[str, str]  # --env.* flags, for the env's processors
    plugins: list[str]
    rename_map: dict[str, str]
    tf32: bool | None
    torch_threads: int
    base_sha256: str = ""  # of an adapter's base model
    allow: list[str] = field(default_factory=list)


class Checkpoint:
    """The weights, loaded once. Each agent made from them has its own queues, processors and random state."""

    def __init__(self, options: CheckpointOptions, description: Description) -> None:
        load_plugins(options.plugins)
        self.options, self.description = options, description
        folder, _ = locate(options.path, options.revision)
        self.config = config = read_config(folder, options.overrides)
        base = base_weights(folder, config)
        if fingerprint(folder) != options.sha256 or (options.base_sha256 and hash_files(base) != options.base_sha256):
            raise UsageError(f"The checkpoint at {folder} is no longer the one that this run started with.")
        self.env_config = decode_choice(EnvConfig, "env", options.env)
        self.env_config.features = descriptor_features(as_descriptor(description))
        renames, stored, env_processors = options.rename_map, stored_rename_map(folder, config), self.env_processors()
        self._require("rename_map", rename_problem(description, config, stored, renames))
        admit(description, config, renames, env_processors)
        self._require("control_mode", control_problem(description, config, env_processors[1]))

        torch.set_num_threads(options.torch_threads)
        torch.backends.cudnn.benchmark = True
        if options.tf32 is not None:
            torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = options.tf32
        try:
            select_device(torch.device(config.device))
            self._policy, problem = load_policy(get_policy_class(config.type), self._make_policy, options.path)
        except Exception as error:
            raise self._unloadable("the checkpoint", error) from error
        self._require("weights", problem)
        before, after = self.processors()
        self._require("statistics", statistics_problem(config, before, after))
        self._require(
            "image_size", image_size_problem(description, bare(self._policy), before, renames, self.env_config)
        )

    def _make_policy(self) -> Any:
        return make_policy(self.config, env_cfg=self.env_config, rename_map=self.options.rename_map).eval()

    def _require(self, allowance: str, problem: str) -> None:
        refuse_unless_allowed(allowance, self.options.allow, problem)

    def _unloadable(self, what: str, error: Exception) -> UsageError:
        advice = install_advice(self.config.type, self.config.use_peft)
        return UsageError(f"Cannot load {what} {self.options.path}: {explain(error)}{advice}")

    def env_processors(self) -> tuple[Any, Any]:
        return make_env_pre_post_processors(self.env_config, self.config)

    def processors(self) -> tuple[Any, Any]:
        overrides = {
            "device_processor": {"device": str(self.config.device)},
            "rename_observations_processor": {"rename_map": self.options.rename_map},
        }
        try:
            return make_pre_post_processors(self.config, self.config.pretrained_path, preprocessor_overrides=overrides)
        except Exception as error:
            raise self._unloadable("the processors of", error) from error

    def agents(self, count: int) -> list["CheckpointAgent"]:
        # deepcopy takes what its memo holds as already copied, so the twins share every weight.
        weights = {id(tensor): tensor for tensor in self._policy.parameters()}
        twins = [copy.deepcopy(self._policy, dict(weights)) for _ in range(count - 1)]
        return [CheckpointAgent(self, policy, shares_process=count > 1) for policy in (self._policy, *twins)]


def bare(policy: Any) -> Any:
    """Without PEFT's wrapper, which passes attributes through but hides the class."""
    return policy if isinstance(policy, PreTrainedPolicy) else policy.get_base_model()


def select_device(device: torch.device) -> None:
    """Make it the current one, where tensors without a device index go."""
    if device.index is not None:
        torch.get_device_module(device).set_device(device)


class RandomState:
    """Every generator that a policy on this device draws from, as they are now."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._usual = device, get_rng_state()  # of accelerators, this knows only the current GPU
        self._own = None if device.type == "cpu" else torch.get_device_module(device).get_rng_state(device)

    def restore(self) -> None:
        set_rng_state(self._usual)
        if self._own is not None:
            torch.get_device_module(self._device).set_rng_state(self._own, self._device)


class CheckpointAgent:
    def __init__(self, checkpoint: Checkpoint, policy: Any, shares_process: bool) -> None:
        self.policy = policy
        self._config, self._features = checkpoint.config, checkpoint.description.features
        self._env_before, self._env_after = checkpoint.env_processors()
        self._before, self._after = checkpoint.processors()
        self._shares_process, self._device = shares_process, torch.device(checkpoint.config.device)
        bind_relative_anchor(policy, self._before)
        self.needs_images = bool(checkpoint.description.cameras)
        steps = [*self._env_before.steps, *self._before.steps]
        # An env postprocessor may read the present state, which a chunk sent ahead cannot know.
        ignores_frames = ignores_frames_while_queued(bare(policy), [*steps, *self._after.steps])
        self._runs_ahead = ignores_frames and not self._env_after.steps
        self._pure = all(type(step).__name__ in PURE_STEPS for step in steps)

    def reset(self, key: EpisodeKey) -> None:
        set_seed(key.seed % 2**32)
        for part in (self.policy, self._before, self._after, self._env_before, self._env_after):
            part.reset()
        self._random_state = RandomState(self._device) if self._shares_process else None

    def act(self, observation: Observation) -> Decision:
        frame = observation.frame
        if self.needs_images and not frame.images:
            raise RunError(f"Step {observation.step} has no images, but the checkpoint needs them")
        values: dict[str, Any] = {**frame.vectors, **frame.images}
        arrays = {f.name: values[f.name].reshape(1, *f.shape).astype(f.dtype) for f in self._features}
        if self._random_state is not None:
            self._random_state.restore()
        amp = torch.autocast(self._device.type) if self._config.use_amp else nullcontext()
        with torch.no_grad(), amp:
            queued = self.policy.count_queued_actions()
            batch = self._preprocess(arrays, frame.task)
            actions = [self._select(batch)]
            new_inference = self.policy.count_queued_actions() >= queued
            while self._runs_ahead and self.policy.count_queued_actions() >= self._config.n_obs_steps:
                actions.append(self._select(batch if self._pure else self._preprocess(arrays, frame.task)))
        if self._random_state is not None:
            self._random_state = RandomState(self._device)
        return Decision(np.stack(actions), new_inference)

    def _preprocess(self, arrays: dict[str, Any], task: str) -> dict[str, Any]:
        return self._before(self._env_before({**prepare_canonical_observation(arrays), "task": [task]}))

    def _select(self, batch: dict[str, Any]) -> Floats:
        with torch.inference_mode():
            action = transition_to_policy_action(policy_output_to_transition(self.policy.select_action(dict(batch))))
        return self._env_after({"action": self._after(action)})["action"].to("cpu", torch.float32).numpy()[0]
