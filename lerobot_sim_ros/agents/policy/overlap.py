"""A LeRobot policy under `--inference.type=async` or `rtc`: called for whole chunks, as lerobot deploys it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from unittest.mock import patch

import draccus
import torch
from lerobot.inference import ExecutionMode, chunk_inference_context, predict_chunk, supports_rtc_inference
from lerobot.policies import ChunkPolicySpec, PreTrainedPolicy, RTCConfig, validate_trained_rtc_horizon
from lerobot.processor import (
    NormalizerProcessorStep,
    PolicyProcessorPipeline,
    RelativeActionsProcessorStep,
    policy_output_to_transition,
    transition_to_policy_action,
)
from torch import Tensor

from ...core.errors import UsageError
from ...core.inference import ASYNC, RTC, require_longer_than_threshold
from ...core.run.spec import Conditions
from .compatibility import DECODED_FOR
from .rtc import RtcQueue

type Batch = dict[str, Tensor]


def chunk_contract(
    policy: PreTrainedPolicy, env_postprocessor: PolicyProcessorPipeline, conditions: Conditions, runs_ahead: bool
) -> ChunkPolicySpec | None:
    """Raises unless the bare policy can run under the run's inferences. None if `select_action` serves for them all."""
    if not conditions.overlapping:
        return None

    def refusal(inference: str, why: str) -> UsageError:
        return UsageError(f"This {policy.config.type} policy cannot run with --inference.type={inference}. {why}")

    if RTC in conditions.inferences and not supports_rtc_inference(policy):
        raise refusal(RTC, "lerobot has real-time chunking for flow-matching policies, such as smolvla and pi0.")
    inference = conditions.overlapping[0]
    if names := {type(step).__name__ for step in env_postprocessor.steps} - DECODED_FOR.keys():
        raise refusal(inference, f"The env's {min(names)} may read the state of the step at which an action is played.")
    try:
        contract = policy.chunk_inference_spec()
        if not contract.current_observation_only:
            raise ValueError("It looks at the steps between its inferences too.")
    except (ValueError, NotImplementedError) as error:
        if not (runs_ahead and policy.config.n_obs_steps == 1):
            raise refusal(inference, f"It does not meet lerobot's chunk contract: {error}") from error
        # Diffusion without a history. Emptying its queue gives the whole chunk.
        require_longer_than_threshold(policy.config.n_action_steps, conditions.queue_threshold)
        return None
    steps = contract.execution_steps if ASYNC in conditions.inferences else contract.prediction_steps
    require_longer_than_threshold(steps, conditions.queue_threshold)
    return contract


def plain_chunks(
    policy: PreTrainedPolicy, postprocessor: PolicyProcessorPipeline, contract: ChunkPolicySpec, batch: Batch
) -> Tensor:
    """Of shape (rows, steps, width). lerobot's `predict_chunk` does the same, but for one row only."""
    with torch.inference_mode():
        predicted = transition_to_policy_action(policy_output_to_transition(policy.predict_action_chunk(batch)))
        return postprocessor(predicted)[:, : contract.execution_steps]


class GuidedChunks:
    """Real-time chunking for one row. Between its calls, the policy is as it was."""

    def __init__(
        self,
        policy: PreTrainedPolicy,
        processors: tuple[PolicyProcessorPipeline, PolicyProcessorPipeline],
        contract: ChunkPolicySpec,
        conditions: Conditions,
        fps: float,
    ) -> None:
        """`policy` is the bare one. Raises a UsageError if the settings do not fit it."""
        self._policy, self._contract, self._fps = policy, contract, fps
        before, self._after = processors
        self._config = config = draccus.decode(RTCConfig, conditions.rtc)
        self._mode = ExecutionMode(f"rtc_{config.mode}")
        relative = (step for step in before.steps if isinstance(step, RelativeActionsProcessorStep) and step.enabled)
        self._relative_step = next(relative, None)
        self._normalizer_step = next((x for x in before.steps if isinstance(x, NormalizerProcessorStep)), None)
        self._model_width: int | None = None
        horizon, steps = config.execution_horizon, contract.prediction_steps
        if not 0 < horizon <= steps:
            raise UsageError(f"--inference.rtc.execution_horizon is {horizon}, but must be 1 to the chunk's {steps}.")
        if self._mode is ExecutionMode.RTC_TRAINED:
            try:
                validate_trained_rtc_horizon(horizon, steps, contract.training_max_delay)
            except ValueError as error:
                raise UsageError(f"--inference.rtc.mode=trained: {error}") from error
        self.reset(max(0.0, *conditions.latencies_ms))  # refuses a latency that the policy was not trained for

    def reset(self, latency_ms: float) -> None:
        """Begin an episode."""
        self._queue = RtcQueue(self._mode, self._contract.training_max_delay, latency_ms, self._fps)

    def predict(self, step: int, preprocess: Callable[[], Batch]) -> Tensor:
        """Of shape (1, steps, width). Guidance takes gradients, so even the preprocessor must not rule them out."""
        left, delay = self._queue.ask(step)
        with self._enabled(), chunk_inference_context(self._mode):
            prediction = predict_chunk(
                self._policy,
                self._after,
                preprocess(),
                spec=self._contract,
                mode=self._mode,
                canonical_action_dim=self._policy.config.action_feature.shape[0],
                model_action_dim=self._model_width,
                device=self._policy.config.device,
                rtc_horizon=self._config.execution_horizon,
                inference_delay=delay,
                model_continuation=left.model_actions,
                canonical_continuation=left.canonical_actions,
                relative_step=self._relative_step,
                normalizer_step=self._normalizer_step,
            )
        self._model_width = prediction.model_actions.shape[1]
        self._queue.answer(prediction.model_actions, prediction.canonical_actions)
        return prediction.canonical_actions[None]

    @contextmanager
    def _enabled(self) -> Iterator[None]:
        apply_config = getattr(self._policy, "init_rtc_processor", lambda: None)
        try:
            with patch.object(self._policy.config, "rtc_config", self._config, create=True):
                apply_config()
                yield
        finally:
            apply_config()
