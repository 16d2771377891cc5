"""Saves and restores the generators that a policy draws from."""

import torch
from lerobot.utils.random_utils import get_rng_state, set_rng_state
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
        self._device, self._usual = device, get_rng_state()  # of accelerators, this knows only the current GPU
        self._torch = torch_state(device)

    def restore(self) -> None:
        """Put them back."""
        set_rng_state(self._usual)
        set_torch_state(self._device, self._torch)
