"""Provides the entry point of `lerobot-sim-ros`, which handles Ctrl-C before it imports the rest of the package."""

import os
import signal
import sys
from types import FrameType


def main() -> None:
    """Run the command in `sys.argv`, and exit with the command's exit code."""
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, _interrupt)
    from . import cli

    cli.run_and_exit(lambda: cli.main(sys.argv[1:]))


def _interrupt(number: int, frame: FrameType | None) -> None:
    """Handle Ctrl-C by raising KeyboardInterrupt, or by exiting at once if a module is being imported.

    An import could print the KeyboardInterrupt, swallow it, or turn it into an ImportError.
    """
    while frame is not None:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            os._exit(128 + number)
        frame = frame.f_back
    raise KeyboardInterrupt
