"""The entry point of `lerobot-sim-ros`. It takes over Ctrl-C before it imports anything else of ours."""

import os
import signal
import sys
from types import FrameType


def main() -> None:
    """Run the command in `sys.argv`, and exit with its code."""
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, _interrupt)
    from . import cli

    cli.run_and_exit(lambda: cli.main(sys.argv[1:]))


def _interrupt(number: int, frame: FrameType | None) -> None:
    """Exit at once during an import, which would print the KeyboardInterrupt, swallow it or call it an ImportError."""
    while frame is not None:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            os._exit(128 + number)
        frame = frame.f_back
    raise KeyboardInterrupt
