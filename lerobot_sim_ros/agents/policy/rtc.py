"""Tracks which actions of the last action chunk the sim has not played yet.

Real-time chunking (RTC) needs those actions to steer the next chunk.
"""

from lerobot.inference import ExecutionMode, estimate_delay
from lerobot.policies import RTCConfig
from lerobot.policies.rtc.action_queue import ActionQueue, QueueSnapshot
from torch import Tensor

from ...core.episode.conventions import latency_steps
from ...core.errors import Refused


class RtcQueue:
    """Mirrors the sim's action queue for one episode, for use in real-time chunking.

    The queue's content follows from the steps at which the sim asks for actions, so the sim need not send it.
    """

    def __init__(self, mode: ExecutionMode, training_max_delay: int, latency_ms: float, fps: float) -> None:
        self._mode, self._training_max_delay = mode, training_max_delay
        self._delay = latency_steps(latency_ms, fps)
        if mode is ExecutionMode.RTC_TRAINED and self._delay > training_max_delay:
            raise Refused(
                f"A latency of {latency_ms:g} ms is {self._delay} steps, but the policy was trained for real-time "
                f"chunking with delays of up to {training_max_delay} steps. Lower --sim.latency_ms."
            )
        self._queue, self._step = ActionQueue(RTCConfig()), 0

    def ask(self, step: int) -> tuple[QueueSnapshot, int]:
        """Return the actions that are still unplayed at `step`, and the `inference_delay` to pass to the policy."""
        self._play_until(step)
        self._asked = self._queue.snapshot()
        return self._asked, estimate_delay(self._delay, 1, self._mode, self._training_max_delay, self._queue.qsize())

    def answer(self, model_actions: Tensor, actions: Tensor) -> None:
        """Advance the action queue by the simulated inference latency, and then merge the new action chunk into it.

        Args:
            model_actions: The chunk for the last call of `ask`, before the postprocessor, of shape (steps, width).
            actions: The same chunk after the postprocessor.
        """
        self._play_until(self._step + self._delay)
        self._queue.merge(model_actions, actions, self._delay, snapshot=self._asked)

    def _play_until(self, step: int) -> None:
        for _ in range(step - self._step):
            self._queue.get()
        self._step = step
