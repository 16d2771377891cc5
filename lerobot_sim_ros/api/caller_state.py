"""Puts back what running an agent changes in the caller's process."""

import os
import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np


@contextmanager
def preserved_environment() -> Iterator[None]:
    """Libraries set variables as they are imported."""
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update({name: value for name, value in before.items() if os.environ.get(name) != value})


@contextmanager
def preserved_random_state() -> Iterator[None]:
    """Of `random`, NumPy and torch, on the CPU and on every GPU. Each episode seeds them all."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        if torch := sys.modules.get("torch"):
            gpus = range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
            stack.enter_context(torch.random.fork_rng(gpus))
        yield
