"""Prints a run's notes and its progress bar. Everything goes to standard error."""

import sys
from collections.abc import Callable
from functools import cache
from typing import TextIO

from tqdm import tqdm


def say(text: str) -> None:
    """Print a line to standard error, above the progress bar if there is one."""
    (tqdm.write if sys.stderr.isatty() else print)(text, file=sys.stderr)


@cache
def say_once(text: str) -> None:
    """Print a line to standard error, unless this function has already printed the same text."""
    say(text)


def announce_import(purpose: str) -> None:
    """Tell the user that torch is about to be imported, which takes many seconds, unless it is already loaded."""
    if "torch" not in sys.modules:
        say(f"Importing torch and lerobot {purpose}")


def progress_bar(total: int, done: int) -> tqdm:
    """Return a progress bar that counts episodes. Without a terminal, it prints a line at most every 10 seconds."""
    if sys.stderr.isatty():
        return tqdm(total=total, initial=done, unit="episode", dynamic_ncols=True, smoothing=0.05)
    return _LogLines(total=total, initial=done, unit="episode", ncols=0, mininterval=10, smoothing=0.05, leave=False)


class _LogLines(tqdm):
    """Prints progress as separate lines, for a log file or `ros2 launch`, where a line cannot be overwritten."""

    @staticmethod
    def status_printer(file: TextIO) -> Callable[[str], object]:
        return lambda text: text and print(text, file=file, flush=True)
