"""Runs a LeRobot policy on several episodes at once, as lerobot-eval's `rollout` does."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import override

import torch

from ...core.episode.records import EpisodeKey, Observation
from ...core.errors import BatchRefused
from ..base import BatchAgent, Decision
from .agent import PolicyCalls
from .row_sampling import RowSampler, no_shared_sampling


class PolicyBatch(BatchAgent):
    """Runs a LeRobot policy on a batch of episodes, each with its own random numbers.

    A position without a running episode is padded with another episode's observation. That keeps the batch's shape
    constant, and with it the exact floating-point results.
    """

    def __init__(self, calls: PolicyCalls, samples: bool) -> None:
        """Wrap the policy in `calls`. Set `samples` if the policy samples random numbers.

        Giving each episode its own random numbers requires intercepting torch's random functions. That turns off some
        of torch's fast paths, so it is done only if `samples` is set.
        """
        self._calls, self._samples, self.needs_images = calls, samples, calls.needs_images

    @override
    def reset(self, keys: Sequence[EpisodeKey | None]) -> None:
        self.sampler = RowSampler([key.seed % 2**32 if key else 0 for key in keys], self._calls.device)
        with self._by_row(len(keys)):
            self._calls.reset(next(filter(None, keys)))

    @override
    def act(self, observations: Sequence[Observation | None]) -> Sequence[Decision]:
        padding = next(filter(None, observations))
        with self._by_row(len(observations)):
            return self._calls.decide([observation or padding for observation in observations])

    @contextmanager
    def _by_row(self, rows: int) -> Iterator[None]:
        self.sampler.shapes.clear()
        try:
            with no_shared_sampling(self._calls.device), self.sampler if self._samples else nullcontext():
                yield
        except (MemoryError, RuntimeError) as error:
            if isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error):
                raise BatchRefused(
                    f"A batch of {rows} does not fit in the memory of {self._calls.device}. Lower --eval.batch_size."
                ) from error
            raise
