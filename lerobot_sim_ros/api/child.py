"""The process that runs one call's command. It reads the call from a file descriptor, and appends the answer."""

import pickle
import signal
import sys
from pathlib import Path
from typing import Any

from ..agents.kinds import AgentKind
from ..cli import run_and_exit
from ..cli.commands import COMMANDS, EVAL, REPLAY
from ..cli.flags import CommandLine, parse_given, with_field
from ..core.errors import RunError
from ..core.process import die_with_parent, expected_errors, prepare_process

STOPPED = "The run was stopped by a signal."
NO_LIMIT_S = 1e9


def main() -> int:
    """The answer is the command's result or its RunError. Returns the exit code."""
    die_with_parent()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # how the caller passes on Ctrl-C
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if the caller ignores it, no node could be waited for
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
        from ..cli.replay import replay

        return replay(line)
    from ..cli.resolve import resolve_eval, resolve_record
    from ..cli.runs import prepare_transport
    from ..runtime.plan import plan_eval, plan_record
    from ..runtime.run import execute

    prepare_transport(line.request.run)
    if agent and "timeout_s" not in line.given:  # nothing here could interrupt the caller's code, or its debugger
        line = with_field(line, "request.run.resources.timeout_s", NO_LIMIT_S)
    if line.command is EVAL:
        run = resolve_eval(line, agent)
        code, folder = execute(run, plan_eval), Path(run.outputs.output_dir)
    else:
        run = resolve_record(line, agent)
        code, folder = execute(run, plan_record), run.outputs.dataset.folder
    if code:
        raise RunError(STOPPED)
    return folder


if __name__ == "__main__":
    run_and_exit(main)
