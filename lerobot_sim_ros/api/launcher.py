"""Starts the process that runs a call's command, and stays with it until it ends.

It is a fresh interpreter, never a fork, so the caller's threads, CUDA context and `__main__` do not matter.
"""

import codecs
import os
import pickle
import subprocess
import sys
import tempfile
from multiprocessing.connection import wait
from typing import Any, TextIO

from ..cli.flags.parsing import CommandLine
from ..core.errors import RunError
from ..core.system.process import CALLERS_PYTHONPATH, PARENT_VARIABLE
from .agent_host import AgentHost

POLL_S = 0.1


def run_in_child(line: CommandLine[Any], host: AgentHost | None) -> object:
    """What `child.py` makes of the command. Its error is raised here."""
    with tempfile.TemporaryFile() as exchange:
        pickle.dump((line.command.name, line.given, line.operands, host.spec if host else None), exchange)
        exchange.flush()
        answer_at = exchange.tell()
        with _start(exchange.fileno()) as child:
            output = _Output(child)
            try:
                output.follow(host)
            except BaseException:
                _stop(child, output, host)
                raise
        exchange.seek(answer_at)
        content = exchange.read()
    if not content:
        raise RunError(f"The run's process ended early, with code {child.returncode}. Its output has the cause.")
    answer = pickle.loads(content)
    if isinstance(answer, RunError):
        raise answer
    return answer


def _start(exchange: int) -> subprocess.Popen[bytes]:
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),  # so it finds the plugins that the caller would
        CALLERS_PYTHONPATH: os.environ.get("PYTHONPATH", ""),
        "PYTHONIOENCODING": "utf-8:backslashreplace",
        "PYTHONUNBUFFERED": "1",
        PARENT_VARIABLE: str(os.getpid()),
    }
    return subprocess.Popen(
        [sys.executable, "-P", "-m", f"{__package__}.child", str(exchange)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        pass_fds=[exchange],
        env=environment,
        start_new_session=True,  # Ctrl-C reaches the caller alone, which then stops the run
    )


def _stop(child: subprocess.Popen[bytes], output: "_Output", host: AgentHost | None) -> None:
    """In good order, so that it says what was kept. A second Ctrl-C ends it at once."""
    try:
        child.terminate()
        if host:
            host.disconnect()
        output.follow(None)
    finally:
        child.kill()


class _Output:
    """Copies what the child prints to `sys.stdout` and `sys.stderr`, which a notebook or a logger may have replaced."""

    def __init__(self, child: subprocess.Popen[bytes]) -> None:
        assert child.stdout is not None and child.stderr is not None
        self._child = child
        self._targets: dict[int, TextIO] = {child.stdout.fileno(): sys.stdout, child.stderr.fileno(): sys.stderr}
        self._decoders = {pipe: codecs.getincrementaldecoder("utf-8")("replace") for pipe in self._targets}

    def follow(self, host: AgentHost | None) -> None:
        """Until the child has ended. The agent is served meanwhile."""
        while self._targets:
            ready = wait([*self._targets, host.source] if host else list(self._targets), POLL_S)
            if not ready and self._child.poll() is not None:
                break  # something that it started still holds the pipes
            for source in ready:
                if isinstance(source, int):
                    self._copy(source)
                elif host:
                    host.serve()
        self._child.wait()

    def _copy(self, pipe: int) -> None:
        if data := os.read(pipe, 1 << 16):
            print(self._decoders[pipe].decode(data), end="", file=self._targets[pipe], flush=True)
        else:
            del self._targets[pipe]
