"""Real-time chunking: the rest of the last chunk, with which lerobot guides the next."""

from lerobot.inference import ExecutionMode, estimate_delay
from lerobot.policies import RTCConfig
from lerobot.policies.rtc.action_queue import ActionQueue, QueueSnapshot
from torch import Tensor

from ...core.episode.conventions import latency_steps
from ...core.errors import Refused


class RtcQueue:
    """One episode's queue as the agent knows it. It follows from the steps that ask, so the sim need not send it."""

    def __init__(self, mode: ExecutionMode, training_max_delay: int, latency_ms: float, fps: float) -> None:
        self._mode, self._training_max_delay = mode, training_max_delay
        self._delay = latency_steps(latency_ms, fps)
        if mode is ExecutionMode.RTC_TRAINED and self._delay > training_max_delay:
            raise Refused(
                f"{latency_ms:g} ms are {self._delay} steps, but the policy was trained for real-time chunking with "
                f"delays of up to {training_max_delay}."
            )
        self._queue, self._step = ActionQueue(RTCConfig()), 0

    def ask(self, step: int) -> tuple[QueueSnapshot, int]:
        """What is left to play at this step, and the `inference_delay` that goes with it."""
        self._play_until(step)
        self._asked = self._queue.snapshot()
        return self._asked, estimate_delay(self._delay, 1, self._mode, self._training_max_delay, self._queue.qsize())

    def answer(self, model_actions: Tensor, actions: Tensor) -> None:
        """The chunk for the last `ask`, steps x width, before and after the postprocessor."""
        self._play_until(self._step + self._delay)
        self._queue.merge(model_actions, actions, self._delay, snapshot=self._asked)

    def _play_until(self, step: int) -> None:
        for _ in range(step - self._step):
            self._queue.get()
        self._step = step
