"""The kinds of failure that users see as one message, without a traceback."""

import difflib
import traceback
from collections.abc import Collection, Iterable
from pathlib import Path

INTERRUPTED = 130  # exit code after Ctrl-C, as in a shell


class RunError(Exception):
    """The run failed, or missed a gate."""

    exit_code = 1


class UsageError(RunError):
    """The command or one of its inputs is wrong."""

    exit_code = 2


class Refused(UsageError):
    """The run cannot do what is asked, or would mislead. Raised in an episode, it stops the run without a retry."""


class BatchRefused(Refused):
    """Too many episodes run at once for the machine or the agent. `fits` is a number that works, or 0 if unknown."""

    def __init__(self, message: str, fits: int = 0) -> None:
        super().__init__(message)
        self.fits = fits


def unknown(kind: str, given: object, choices: Iterable[object]) -> UsageError:
    """An error that says what was given, the nearest choice and all the choices."""
    names = [str(choice) for choice in choices]
    nearest = difflib.get_close_matches(str(given), names, n=1)
    hint = f" Did you mean {nearest[0]}?" if nearest else ""
    return UsageError(f"Unknown {kind} {given!r}.{hint} Choices: {', '.join(names)}")


def require_known(kind: str, given: Iterable[object], choices: Collection[object]) -> None:
    """Raise `unknown` for the first of these that is not a choice."""
    if wrong := [name for name in given if name not in choices]:
        raise unknown(kind, wrong[0], choices)


def explain(error: BaseException) -> str:
    """One line for an exception from other people's code: what it is and where it was raised."""
    if isinstance(error, RunError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"
