"""Implements the `lerobot-sim-ros` program. Heavy libraries are imported only after the flags have been checked."""

import gc
import os
import pkgutil
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from .. import __version__
from ..core.errors import INTERRUPTED, RunError, UsageError, unknown
from ..core.system.process import expected_errors, prepare_process, report_error
from .flags.commands import COMMANDS
from .flags.help import command_help, program_help
from .flags.parsing import parse


def main(arguments: Sequence[str]) -> int:
    """Run one command and return its exit code. `arguments` does not include the program's name."""
    try:
        with expected_errors():
            return _run(arguments)
    except RunError as error:
        return report_error(error)
    except KeyboardInterrupt:
        return INTERRUPTED


def _run(arguments: Sequence[str]) -> int:
    if not arguments or arguments[0] in ("-h", "--help"):
        print(program_help())
        return 0 if arguments else UsageError.exit_code
    if arguments[0] == "--version":
        print(__version__)
        return 0
    if arguments[0] == "--for_launch":
        from .launching import answer_launch_file

        return answer_launch_file(*arguments[1:])
    if arguments[0] not in COMMANDS:
        raise unknown("command", arguments[0], COMMANDS)
    command = COMMANDS[arguments[0]]
    if {"-h", "--help"} & set(arguments):
        print(command_help(command))
        return 0
    line = parse(command, arguments[1:])
    command.announce()
    prepare_process()
    return int(pkgutil.resolve_name(f"{__name__}.handlers.{command.function}")(line))


def run_and_exit(work: Callable[[], int]) -> NoReturn:
    """Call `work`, and then exit the process with the code that it returns, skipping Python's slow shutdown."""
    # Importing torch and lerobot creates millions of long-lived objects. At the default threshold of 700, the garbage
    # collector spends seconds scanning them.
    gc.set_threshold(200_000)
    code = work()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)  # A normal exit would spend seconds freeing those objects.
