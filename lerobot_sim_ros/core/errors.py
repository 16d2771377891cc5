"""Defines the errors that users see as a single message, without a traceback."""

import difflib
import traceback
from collections.abc import Collection, Iterable
from pathlib import Path

INTERRUPTED = 130  # The exit code after Ctrl-C, as in a shell.


class RunError(Exception):
    """Reports that a run failed, or did not meet a requirement such as `--fail_below`."""

    exit_code = 1


class UsageError(RunError):
    """Reports that the command line or one of its inputs is wrong."""

    exit_code = 2


class Refused(UsageError):
    """Reports that a run cannot do what was asked, or would give misleading results.

    If this is raised during an episode, the run stops and does not retry the episode.
    """


class BatchRefused(Refused):
    """Reports that more episodes run at once than the machine or the agent can handle.

    `fits` is a number of episodes that would work, or 0 if that is not known.
    """

    def __init__(self, message: str, fits: int = 0) -> None:
        super().__init__(message)
        self.fits = fits


def unknown(kind: str, given: object, choices: Iterable[object]) -> UsageError:
    """Return an error for an unknown name, which shows the name, the closest valid choice and all valid choices."""
    names = [str(choice) for choice in choices]
    nearest = difflib.get_close_matches(str(given), names, n=1)
    hint = f" Did you mean {nearest[0]}?" if nearest else ""
    return UsageError(f"Unknown {kind} {given!r}.{hint} Choices: {', '.join(names)}")


def require_known(kind: str, given: Iterable[object], choices: Collection[object]) -> None:
    """Raise a UsageError if any given name is not one of the choices. `kind` says what the names are, as in "task"."""
    if wrong := [name for name in given if name not in choices]:
        raise unknown(kind, wrong[0], choices)


def explain(error: BaseException) -> str:
    """Summarise an exception in one line: its type, its message and where it was raised.

    For one of this package's own errors, the summary is only the message.
    """
    if isinstance(error, RunError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"
