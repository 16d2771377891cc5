"""Saves and restores the state of the random number generators that a policy samples from."""

import random

import numpy as np
import torch
from torch import Tensor


def torch_state(device: torch.device) -> list[Tensor]:
    """Return the state of torch's CPU random number generator, followed by the device's unless it is the CPU."""
    own = [] if device.type == "cpu" else [torch.get_device_module(device).get_rng_state(device)]
    return [torch.get_rng_state(), *own]


def set_torch_state(device: torch.device, state: list[Tensor]) -> None:
    """Restore torch's random number generators to a state that `torch_state` returned."""
    torch.set_rng_state(state[0])
    if device.type != "cpu":
        torch.get_device_module(device).set_rng_state(state[1], device)


class RandomState:
    """Holds a snapshot of the random number generators of Python, NumPy and torch, including that of `device`."""

    def __init__(self, device: torch.device) -> None:
        # lerobot's `get_rng_state` is not used, because the only accelerator that it covers is the current GPU.
        self._device = device
        self._python, self._numpy, self._torch = random.getstate(), np.random.get_state(), torch_state(device)

    def restore(self) -> None:
        """Restore all random number generators to this snapshot."""
        random.setstate(self._python)
        np.random.set_state(self._numpy)
        set_torch_state(self._device, self._torch)
