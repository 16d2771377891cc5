"""Restores the global state that running an agent changes in the process that called the Python API."""

import os
import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np


@contextmanager
def preserved_environment() -> Iterator[None]:
    """Restore the environment variables after the block, because some libraries set variables on import."""
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update({name: value for name, value in before.items() if os.environ.get(name) != value})


@contextmanager
def preserved_random_state() -> Iterator[None]:
    """Restore the random number generators of `random`, NumPy and torch after the block.

    This covers the CPU and every GPU, because each episode seeds all of them.
    """
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        if torch := sys.modules.get("torch"):
            gpus = range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
            stack.enter_context(torch.random.fork_rng(gpus))
        yield
