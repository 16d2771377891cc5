"""Gives each episode in a batch the same random numbers that it would sample if it ran alone."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, override

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from ...core.errors import BatchRefused
from .random_state import set_torch_state, torch_state

_SAMPLERS = {
    *(torch.rand, torch.randn, torch.randint, torch.normal, torch.bernoulli, torch.multinomial, torch.poisson),
    *(torch.rand_like, torch.randn_like, torch.randint_like, Tensor.bernoulli, Tensor.multinomial),
}
_IN_PLACE_SAMPLERS = {Tensor.normal_, Tensor.uniform_, Tensor.exponential_, Tensor.bernoulli_, Tensor.random_}

type Arguments = tuple[Sequence[Any], dict[str, Any]]


def unsplittable(how: str) -> BatchRefused:
    """Build the error for a policy that cannot run in a batch, because its episodes would affect each other."""
    return BatchRefused(
        f"This policy cannot run in a batch: {how}, so its episodes would not be independent. "
        "Pass --eval.batch_size=1.",
        fits=1,
    )


class RowSampler(TorchFunctionMode):
    """Intercepts torch's random functions, so that each episode in a batch gets its own stream of random numbers.

    Use it as a context manager. Calls that pass their own `generator` are left alone.
    """

    def __init__(self, seeds: Sequence[int], device: torch.device) -> None:
        super().__init__()
        self._device = device
        self._states = []
        for seed in seeds:
            torch.manual_seed(seed)
            self._states.append(torch_state(device))
        # This holds the shape of one episode's share of each sampled tensor. `PolicyBatch` clears the list.
        self.shapes: list[torch.Size] = []

    @override
    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if (func not in _SAMPLERS and func not in _IN_PLACE_SAMPLERS) or kwargs.get("generator") is not None:
            return func(*args, **kwargs)
        outer, parts = torch_state(self._device), []
        for row, (row_args, row_kwargs) in enumerate(self._split(func, args, kwargs)):
            set_torch_state(self._device, self._states[row])
            parts.append(func(*row_args, **row_kwargs))
            self._states[row] = torch_state(self._device)
        set_torch_state(self._device, outer)
        self.shapes.append(parts[0].shape)
        if func in _IN_PLACE_SAMPLERS:
            return args[0]
        return torch.cat(parts) if len(parts) > 1 else parts[0]

    def _split(self, func: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> list[Arguments]:
        rows = len(self._states)
        if rows == 1:
            return [(args, kwargs)]
        if "size" not in kwargs and args and isinstance(args[-1], Sequence):
            args, kwargs = args[:-1], {**kwargs, "size": args[-1]}
        elif "size" not in kwargs and func in (torch.rand, torch.randn):
            args, kwargs = (), {**kwargs, "size": args}
        tensors = [value for value in (*args, *kwargs.values()) if isinstance(value, Tensor) and value.ndim]
        shape = tuple(kwargs["size"] if "size" in kwargs else tensors[0].shape if tensors else ())
        if not shape or shape[0] % rows or any(len(tensor) != shape[0] for tensor in tensors):
            raise unsplittable(f"it calls {func.__name__} with the shape {shape}, whose first axis is not the batch")
        each = shape[0] // rows
        if "size" in kwargs:
            kwargs = {**kwargs, "size": (each, *shape[1:])}

        def part(value: object, row: int) -> object:
            return value[row * each : (row + 1) * each] if isinstance(value, Tensor) and value.ndim else value

        return [
            ([part(value, row) for value in args], {name: part(value, row) for name, value in kwargs.items()})
            for row in range(rows)
        ]


@contextmanager
def no_shared_sampling(device: torch.device) -> Iterator[None]:
    """Raise BatchRefused if the code in the `with` block uses a global random number generator.

    All episodes in a batch share such a generator, so they would affect each other.
    """
    before = _fingerprints(device)
    yield
    for name, state in _fingerprints(device).items():
        if state != before[name]:
            raise unsplittable(f"it samples from {name} in a way that cannot be split by episode")


def _fingerprints(device: torch.device) -> dict[str, object]:
    _, words, *position = np.random.get_state()
    return {
        "Python's random": random.getstate(),
        "NumPy's generator": (np.asarray(words).tobytes(), position),
        "torch's generator": [state.numpy().tobytes() for state in torch_state(device)],
    }
