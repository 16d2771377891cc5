"""Runs a LeRobot policy as an agent, with exactly the calls that lerobot-eval's `rollout` makes."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, override

import numpy as np
import torch
from lerobot.envs import EnvConfig, descriptor_features, make_env_pre_post_processors, prepare_canonical_observation
from lerobot.policies import PreTrainedPolicy
from lerobot.processor import (
    PolicyProcessorPipeline,
    bind_relative_anchor,
    policy_output_to_transition,
    transition_to_policy_action,
)
from lerobot.utils.random_utils import set_seed
from numpy.typing import NDArray

from ...core.episode.description import STATE, Description
from ...core.episode.records import EpisodeKey, Floats, Observation
from ...core.episode.units import trained_state_problem
from ...core.errors import RunError
from ...core.inference import RTC
from ...core.lerobot_configs import decode_choice
from ...core.run.allowances import refuse_unless_allowed
from ...core.run.spec import Conditions
from ..base import Agent, Decision
from .compatibility import as_descriptor
from .normalization import training_spread
from .overlap import Batch, GuidedChunks, chunk_contract, plain_chunks
from .queueing import ignores_frames_while_queued, is_lerobots
from .random_state import RandomState

# The output of these preprocessor steps depends only on their input.
PURE_STEPS = {
    "RenameObservationsProcessorStep",
    "AddBatchDimensionProcessorStep",
    "DeviceProcessorStep",
    "NormalizerProcessorStep",
}


class Processors(NamedTuple):
    """Holds the preprocessor and the postprocessor of a LeRobot policy."""

    before: PolicyProcessorPipeline
    after: PolicyProcessorPipeline


def env_config_for(env_flags: dict[str, str], description: Description) -> EnvConfig:
    """Return lerobot's env config for the `--env.*` flags, with the features that lerobot-eval would fill in.

    The env's plugins must already be loaded.
    """
    config = decode_choice(EnvConfig, "env", env_flags)
    config.features = descriptor_features(as_descriptor(description))
    return config


def bare(policy: torch.nn.Module) -> PreTrainedPolicy:
    """Return the LeRobot policy inside any PEFT, torch.compile or DistributedDataParallel wrapper."""
    return next(module for module in policy.modules() if isinstance(module, PreTrainedPolicy))


class PolicyCalls:
    """Runs a LeRobot policy together with its preprocessors and postprocessors.

    If the policy ignores observations while it has queued actions, all of those actions are returned as one chunk.
    """

    def __init__(
        self,
        policy: PreTrainedPolicy,
        processors: Processors,
        env_config: EnvConfig,
        description: Description,
        conditions: Conditions,
        allowed: Collection[str],
    ) -> None:
        """Set up the processors, and raise a UsageError if the policy does not support the run's inference types."""
        self.policy, self._bare, self.features = policy, bare(policy), description.features
        self._config, self._description, self._allowed = self._bare.config, description, allowed
        self._has_seen_start = False
        self._env_before, self._env_after = make_env_pre_post_processors(env_config, self._config)
        self._before, self._after = processors
        self.device = torch.device(self._config.device)
        bind_relative_anchor(policy, self._before)
        self.needs_images = bool(description.cameras)
        steps = [*self._env_before.steps, *self._before.steps]
        self.has_plugin_part = not all(is_lerobots(type(part)) for part in (self._bare, *steps, *self._after.steps))
        # An env postprocessor may read the current state, which is unknown for actions that are computed in advance.
        ignores_frames = ignores_frames_while_queued(self._bare, self.has_plugin_part)
        self._runs_ahead = ignores_frames and not self._env_after.steps
        self._pure = all(type(step).__name__ in PURE_STEPS for step in steps)
        self._contract = chunk_contract(self._bare, self._env_after, conditions, self._runs_ahead)
        if RTC in conditions.inferences:
            self._guided = GuidedChunks(self._bare, processors, self._contract, conditions, description.fps)

    def reset(self, key: EpisodeKey) -> None:
        """Clear the action queues and observation histories of the policy and its processors.

        All episodes of the next batch must have the latency and the inference type of this episode key.
        """
        self._inference = key.inference
        if key.inference == RTC:
            self._guided.reset(key.latency_ms)
        for part in (self.policy, self._before, self._after, self._env_before, self._env_after):
            part.reset()

    def decide(self, observations: Sequence[Observation]) -> list[Decision]:
        """Run the policy on the observations as one batch, and return the actions for each observation."""
        for observation in observations:
            if self.needs_images and not observation.time_step.images:
                raise RunError(f"Step {observation.step} has no images, but the checkpoint needs them")
        if not self._has_seen_start and observations[0].episode_id:  # A synthetic observation has no episode id.
            self._check_start_state(observations[0])
        rows = [observation.time_step.arrays(self.features) for observation in observations]
        arrays = {name: np.stack([row[name] for row in rows]) for name in rows[0]}
        tasks = [observation.time_step.task for observation in observations]
        preprocess = partial(self._preprocess, arrays, tasks)
        amp = self._config.use_amp and self._inference != RTC  # lerobot does not use autocast for real-time chunking.
        with torch.no_grad(), torch.autocast(self.device.type) if amp else nullcontext():
            if self._inference and self._contract:
                actions, new_inference = self._predict_chunks(observations[0].step, preprocess), True
            else:
                actions, new_inference = self._select_ahead(preprocess)
        if len(actions[0]) != len(observations):
            raise RunError(f"The policy returned {len(actions[0])} actions for {len(observations)} observations")
        return [Decision(chunk, new_inference) for chunk in np.stack(actions, axis=1)]

    def _check_start_state(self, observation: Observation) -> None:
        """Raise an error if the robot's first state is far outside the training data, which suggests different units.

        A run may perturb the simulated world on purpose with `--sim.conditions`. In such an episode, only a much larger
        gap is an error.
        """
        start = observation.time_step.vectors.get(STATE)
        is_used = STATE in (self._config.input_features or ()) and not self._env_before.steps
        if start is not None and is_used and (spread := training_spread(self._before, STATE, start.size)):
            spread = replace(spread, is_sure=spread.is_sure and not observation.key.condition)
            refuse_unless_allowed("units", self._allowed, trained_state_problem(self._description, start, spread))
        self._has_seen_start = True

    def _select_ahead(self, preprocess: Callable[[], Batch]) -> tuple[list[Floats], bool]:
        """Call `select_action`, and also collect the policy's queued actions if it ignores new observations.

        Return two values: a list with one (batch, width) array for each step, and whether the policy ran a new
        inference.
        """
        queued = self.policy.count_queued_actions()
        batch = preprocess()
        actions = [self._select(batch)]
        new_inference = self.policy.count_queued_actions() >= queued
        with _staying_in_eval_mode(self._bare):
            while self._runs_ahead and self.policy.count_queued_actions() >= self._config.n_obs_steps:
                actions.append(self._select(batch if self._pure else preprocess()))
        return actions, new_inference

    def _predict_chunks(self, step: int, preprocess: Callable[[], Batch]) -> list[Floats]:
        if self._inference == RTC:
            chunks = self._guided.predict(step, preprocess)
        else:
            chunks = plain_chunks(self.policy, self._after, self._contract, preprocess())
        return [self._for_env(actions) for actions in chunks.unbind(1)]

    def _preprocess(self, arrays: dict[str, NDArray[Any]], tasks: list[str]) -> Batch:
        return self._before(self._env_before({**prepare_canonical_observation(arrays), "task": list(tasks)}))

    def _select(self, batch: Batch) -> Floats:
        with torch.inference_mode():
            action = transition_to_policy_action(policy_output_to_transition(self.policy.select_action(dict(batch))))
        return self._for_env(self._after(action))

    def _for_env(self, action: torch.Tensor) -> Floats:
        return self._env_after({"action": action})["action"].to("cpu", torch.float32).numpy()


@contextmanager
def _staying_in_eval_mode(policy: torch.nn.Module) -> Iterator[None]:
    """Make `policy.eval()` do nothing within the `with` block, to save time.

    ACT calls `eval()` for each queued action, and each call visits every layer. For a long action chunk, these calls
    take a fifth of the total time.
    """
    vars(policy)["eval"] = lambda: policy
    try:
        yield
    finally:
        del vars(policy)["eval"]


class PolicyAgent(Agent):
    """Runs a LeRobot policy for one sim, and seeds the global random number generators for each episode."""

    def __init__(self, calls: PolicyCalls, shares_process: bool = False) -> None:
        """Wrap the policy in `calls` as an agent.

        Set `shares_process` if other agents sample random numbers in this process. This agent then keeps its own random
        number state.
        """
        self._calls, self._shares_process, self.needs_images = calls, shares_process, calls.needs_images

    @override
    def reset(self, key: EpisodeKey) -> None:
        set_seed(key.seed % 2**32)
        self._calls.reset(key)
        self._random_state = RandomState(self._calls.device) if self._shares_process else None

    @override
    def act(self, observation: Observation) -> Decision:
        if self._random_state is not None:
            self._random_state.restore()
        (decision,) = self._calls.decide([observation])
        if self._random_state is not None:
            self._random_state = RandomState(self._calls.device)
        return decision
