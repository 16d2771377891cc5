"""What a run says while it works. All of it goes to standard error."""

import sys
from collections.abc import Callable
from functools import cache
from typing import TextIO

from tqdm import tqdm


def say(text: str) -> None:
    """Print a line, above the progress bar if there is one."""
    (tqdm.write if sys.stderr.isatty() else print)(text, file=sys.stderr)


@cache
def say_once(text: str) -> None:
    """For a note that may hold for each of many things."""
    say(text)


def announce_import(purpose: str) -> None:
    """Call before importing a part of lerobot that needs torch: the first one takes many seconds."""
    if "torch" not in sys.modules:
        say(f"Importing torch and lerobot {purpose}")


def progress_bar(total: int, done: int) -> tqdm:
    """Counts episodes: a bar on a terminal, and otherwise a line now and then."""
    if sys.stderr.isatty():
        return tqdm(total=total, initial=done, unit="episode", dynamic_ncols=True, smoothing=0.05)
    return _LogLines(total=total, initial=done, unit="episode", ncols=0, mininterval=10, smoothing=0.05, leave=False)


class _LogLines(tqdm):
    """A line now and then, for a log file or `ros2 launch`, which cannot redraw one."""

    @staticmethod
    def status_printer(file: TextIO) -> Callable[[str], object]:
        return lambda text: text and print(text, file=file, flush=True)
