"""Gets complete action chunks from a LeRobot policy, for `--inference.type=async` and `rtc`.

The policy is called in the same way as when lerobot runs it on a real robot.
"""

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
    """Return lerobot's `ChunkPolicySpec` for the policy, which async and rtc inference need to get whole chunks.

    Return None if the run can get all of its actions from `select_action`. Raise a UsageError if the policy does not
    support one of the run's inference types. `policy` must not be inside a wrapper such as PEFT's (see `bare`).
    """
    if not conditions.overlapping:
        return None

    def refusal(inference: str, why: str) -> UsageError:
        return UsageError(f"This {policy.config.type} policy cannot run with --inference.type={inference}. {why}")

    if RTC in conditions.inferences and not supports_rtc_inference(policy):
        raise refusal(RTC, "Real-time chunking needs a flow-matching policy, such as smolvla or pi0.")
    inference = conditions.overlapping[0]
    if names := {type(step).__name__ for step in env_postprocessor.steps} - DECODED_FOR.keys():
        raise refusal(inference, f"The env's {min(names)} may need the current state, which is unknown in advance.")
    try:
        contract = policy.chunk_inference_spec()
        if not contract.current_observation_only:
            raise ValueError("It also reads the observations between its inferences.")
    except (ValueError, NotImplementedError) as error:
        if not (runs_ahead and policy.config.n_obs_steps == 1):
            raise refusal(inference, f"lerobot cannot ask it for complete action chunks: {error}") from error
        # This is a diffusion policy without an observation history. Emptying its queue gives the complete chunk.
        require_longer_than_threshold(policy.config.n_action_steps, conditions.queue_threshold)
        return None
    steps = contract.execution_steps if ASYNC in conditions.inferences else contract.prediction_steps
    require_longer_than_threshold(steps, conditions.queue_threshold)
    return contract


def plain_chunks(
    policy: PreTrainedPolicy, postprocessor: PolicyProcessorPipeline, contract: ChunkPolicySpec, batch: Batch
) -> Tensor:
    """Predict and postprocess an action chunk for each observation in the batch, without real-time chunking.

    The result has the shape (batch, steps, width). lerobot's `predict_chunk` does the same for a batch of one only.
    """
    with torch.inference_mode():
        predicted = transition_to_policy_action(policy_output_to_transition(policy.predict_action_chunk(batch)))
        return postprocessor(predicted)[:, : contract.execution_steps]


class GuidedChunks:
    """Runs real-time chunking (RTC) for one episode.

    RTC steers each new action chunk to continue the unplayed actions of the previous chunk. The RTC settings are put
    into the policy's config only for the duration of each call.
    """

    def __init__(
        self,
        policy: PreTrainedPolicy,
        processors: tuple[PolicyProcessorPipeline, PolicyProcessorPipeline],
        contract: ChunkPolicySpec,
        conditions: Conditions,
        fps: float,
    ) -> None:
        """Set up real-time chunking (RTC), and raise a UsageError if the RTC settings do not fit the policy.

        `policy` must not be inside a wrapper such as PEFT's (see `bare`).
        """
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
            raise UsageError(f"--inference.rtc.execution_horizon is {horizon}, but must be from 1 to {steps}.")
        if self._mode is ExecutionMode.RTC_TRAINED:
            try:
                validate_trained_rtc_horizon(horizon, steps, contract.training_max_delay)
            except ValueError as error:
                raise UsageError(f"--inference.rtc.mode=trained: {error}") from error
        self.reset(max(0.0, *conditions.latencies_ms))  # Refuse a latency that the policy was not trained for.

    def reset(self, latency_ms: float) -> None:
        """Start a new episode, with an empty action queue and the given simulated inference latency."""
        self._queue = RtcQueue(self._mode, self._contract.training_max_delay, latency_ms, self._fps)

    def predict(self, step: int, preprocess: Callable[[], Batch]) -> Tensor:
        """Return the action chunk for the observation at `step`, with the shape (1, steps, width).

        `preprocess` returns the policy's input. This method calls it with gradients allowed, because real-time chunking
        needs them.
        """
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
