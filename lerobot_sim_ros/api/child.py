"""Runs the command of one Python API call, as a child process.

It reads the pickled call from an inherited file descriptor, and appends the pickled answer to the same file.
"""

import pickle
import signal
import sys
from pathlib import Path
from typing import Any

from ..agents.agent_kind import AgentKind
from ..cli import run_and_exit
from ..cli.flags.commands import COMMANDS, EVAL, REPLAY
from ..cli.flags.parsing import CommandLine, parse_given
from ..core.errors import RunError
from ..core.system.process import die_with_parent, expected_errors, prepare_process

STOPPED = "The run was stopped by a signal."


def main() -> int:
    """Run the command that the parent process wrote to the shared file, and append its result or its RunError.

    Return the exit code.
    """
    die_with_parent()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # The caller forwards Ctrl-C as SIGTERM.
    # If the caller ignores SIGCHLD, this process inherits that and could not wait for its nodes.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    prepare_process()
    with open(int(sys.argv[1]), "r+b") as exchange:
        exchange.seek(0)
        name, given, operands, agent = pickle.loads(exchange.read())
        answer: object
        try:
            with expected_errors():
                answer = _answer(parse_given(COMMANDS[name], given, operands), agent)
        except RunError as error:
            answer = error
        except KeyboardInterrupt:
            answer = RunError(STOPPED)
        exchange.write(pickle.dumps(answer))
    return 0


def _answer(line: CommandLine[Any], agent: AgentKind | None) -> object:
    line.command.announce()
    if line.command is REPLAY:
        from ..cli.handlers.replay import replay

        return replay(line)
    from ..cli.handlers.runs import PLANNERS, prepare
    from ..runtime.run import execute

    run = prepare(line, agent)
    if execute(run, PLANNERS[line.command.name]):
        raise RunError(STOPPED)
    return Path(run.outputs.output_dir) if line.command is EVAL else run.outputs.dataset.folder


if __name__ == "__main__":
    run_and_exit(main)
