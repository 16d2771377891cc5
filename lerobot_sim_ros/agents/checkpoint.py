"""A LeRobot checkpoint as an agent, with the very calls of lerobot-eval's `rollout`."""

import copy
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from lerobot.envs import EnvConfig, descriptor_features, make_env_pre_post_processors, prepare_canonical_observation
from lerobot.policies import PreTrainedPolicy, make_policy, make_pre_post_processors
from lerobot.processor import bind_relative_anchor, policy_output_to_transition, transition_to_policy_action
from lerobot.utils.random_utils import get_rng_state, set_rng_state, set_seed

from ..errors import RunError, UsageError, explain
from ..records import Description, EpisodeKey, Floats, Observation
from .admission import admit, as_descriptor
from .base import Decision
from .checkpoint_files import fingerprint, locate, read_config
from .configs import decode_choice, load_plugins

# Policies with a history that lerobot makes no promise about, but test_parity.py does.
PROVEN_TO_IGNORE_FRAMES = {"diffusion"}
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


class Checkpoint:
    """The weights, loaded once. Each agent made from them has its own queues, processors and random state."""

    def __init__(self, options: CheckpointOptions, description: Description) -> None:
        load_plugins(options.plugins)
        self.options, self.description = options, description
        folder, _ = locate(options.path, options.revision)
        if fingerprint(folder) != options.sha256:
            raise UsageError(f"The checkpoint at {folder} is no longer the one that this run started with.")
        self.config = read_config(folder, options.overrides)
        self.env_config = decode_choice(EnvConfig, "env", options.env)
        self.env_config.features = descriptor_features(as_descriptor(description))
        admit(description, self.config, options.rename_map, self.env_processors())

        torch.set_num_threads(options.torch_threads)
        torch.backends.cudnn.benchmark = True
        if options.tf32 is not None:
            torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = options.tf32
        set_seed(0)  # weights that the file lacks must be the same in every worker
        try:
            self._policy = make_policy(self.config, env_cfg=self.env_config, rename_map=options.rename_map).eval()
        except Exception as error:
            raise UsageError(f"Cannot load the checkpoint {options.path}: {explain(error)}") from error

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
            raise UsageError(f"Cannot load the processors of {self.options.path}: {explain(error)}") from error

    def agents(self, count: int) -> list["CheckpointAgent"]:
        # deepcopy takes what its memo holds as already copied, so the twins share every weight.
        weights = {id(tensor): tensor for tensor in self._policy.parameters()}
        twins = [copy.deepcopy(self._policy, dict(weights)) for _ in range(count - 1)]
        return [CheckpointAgent(self, policy, shares_process=count > 1) for policy in (self._policy, *twins)]


def ignores_frames_while_queued(policy: Any) -> bool:
    """Whether the policy is known not to look at an observation while enough actions are queued."""
    if policy.config.type in PROVEN_TO_IGNORE_FRAMES:
        return True
    # lerobot's default answer is read from the config alone, and cannot know a plugin's memory.
    is_plugin = not type(policy.config).__module__.startswith("lerobot.")
    if is_plugin and getattr(type(policy), "chunk_inference_spec", None) is PreTrainedPolicy.chunk_inference_spec:
        return False
    try:
        policy.chunk_inference_spec()
    except (ValueError, NotImplementedError):
        return False
    return True


class CheckpointAgent:
    def __init__(self, checkpoint: Checkpoint, policy: Any, shares_process: bool) -> None:
        self.policy = policy
        self._config, self._features = checkpoint.config, checkpoint.description.features
        self._env_before, self._env_after = checkpoint.env_processors()
        self._before, self._after = checkpoint.processors()
        self._shares_process = shares_process
        bind_relative_anchor(policy, self._before)
        self.needs_images = bool(checkpoint.description.cameras)
        # An env postprocessor may read the present state, which a chunk sent ahead cannot know.
        self._runs_ahead = ignores_frames_while_queued(policy) and not self._env_after.steps
        steps = (*self._env_before.steps, *self._before.steps)
        self._pure = all(type(step).__name__ in PURE_STEPS for step in steps)

    def reset(self, key: EpisodeKey) -> None:
        set_seed(key.seed % 2**32)
        for part in (self.policy, self._before, self._after, self._env_before, self._env_after):
            part.reset()
        self._random_state = get_rng_state() if self._shares_process else None

    def act(self, observation: Observation) -> Decision:
        frame = observation.frame
        if self.needs_images and not frame.images:
            raise RunError(f"Step {observation.step} has no images, but the checkpoint needs them")
        values: dict[str, Any] = {**frame.vectors, **frame.images}
        arrays = {f.name: values[f.name].reshape(1, *f.shape).astype(f.dtype) for f in self._features}
        if self._random_state is not None:
            set_rng_state(self._random_state)
        amp = torch.autocast(torch.device(self._config.device).type) if self._config.use_amp else nullcontext()
        with torch.no_grad(), amp:
            queued = self.policy.count_queued_actions()
            batch = self._preprocess(arrays, frame.task)
            actions = [self._select(batch)]
            new_inference = self.policy.count_queued_actions() >= queued
            while self._runs_ahead and self.policy.count_queued_actions() >= self._config.n_obs_steps:
                actions.append(self._select(batch if self._pure else self._preprocess(arrays, frame.task)))
        if self._random_state is not None:
            self._random_state = get_rng_state()
        return Decision(np.stack(actions), new_inference)

    def _preprocess(self, arrays: dict[str, Any], task: str) -> dict[str, Any]:
        return self._before(self._env_before({**prepare_canonical_observation(arrays), "task": [task]}))

    def _select(self, batch: dict[str, Any]) -> Floats:
        with torch.inference_mode():
            action = transition_to_policy_action(policy_output_to_transition(self.policy.select_action(dict(batch))))
        return self._env_after({"action": self._after(action)})["action"].to("cpu", torch.float32).numpy()[0]
