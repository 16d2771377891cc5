"""Saves and restores the generators that a policy draws from."""

import random

import numpy as np
import torch
from torch import Tensor


def torch_state(device: torch.device) -> list[Tensor]:
    """Of the CPU's generator, and of the device's if it has its own."""
    own = [] if device.type == "cpu" else [torch.get_device_module(device).get_rng_state(device)]
    return [torch.get_rng_state(), *own]


def set_torch_state(device: torch.device, state: list[Tensor]) -> None:
    """Put back what `torch_state` gave."""
    torch.set_rng_state(state[0])
    if device.type != "cpu":
        torch.get_device_module(device).set_rng_state(state[1], device)


class RandomState:
    """Every generator that a policy on this device draws from, as they are now."""

    def __init__(self, device: torch.device) -> None:
        self._device = device  # lerobot's `get_rng_state` knows no accelerator but the current GPU
        self._python, self._numpy, self._torch = random.getstate(), np.random.get_state(), torch_state(device)

    def restore(self) -> None:
        """Put them back."""
        random.setstate(self._python)
        np.random.set_state(self._numpy)
        set_torch_state(self._device, self._torch)
