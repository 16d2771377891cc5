"""Starts the child process that runs the command of a Python API call, and waits for it to end.

The child is a fresh interpreter and never a fork, so the caller's threads, CUDA context and `__main__` do not matter.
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
    """Run a command in a child process, and return the command's result or raise its error.

    If `host` is given, it answers the policy node's requests in the meantime.
    """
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
        raise RunError(f"The run's process ended early, with code {child.returncode}. See its output for the cause.")
    answer = pickle.loads(content)
    if isinstance(answer, RunError):
        raise answer
    return answer


def _start(exchange: int) -> subprocess.Popen[bytes]:
    environment = {
        **os.environ,
        # The child must find the same plugins as the caller.
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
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
        start_new_session=True,  # Ctrl-C reaches only the caller, which then stops the run.
    )


def _stop(child: subprocess.Popen[bytes], output: "_Output", host: AgentHost | None) -> None:
    """Stop the child process gracefully, so that it can report what was saved. A second Ctrl-C kills it at once."""
    try:
        child.terminate()
        if host:
            host.disconnect()
        output.follow(None)
    finally:
        child.kill()


class _Output:
    """Copies a child process's output to `sys.stdout` and `sys.stderr`, which a notebook may have replaced."""

    def __init__(self, child: subprocess.Popen[bytes]) -> None:
        assert child.stdout is not None and child.stderr is not None
        self._child = child
        self._targets: dict[int, TextIO] = {child.stdout.fileno(): sys.stdout, child.stderr.fileno(): sys.stderr}
        self._decoders = {pipe: codecs.getincrementaldecoder("utf-8")("replace") for pipe in self._targets}

    def follow(self, host: AgentHost | None) -> None:
        """Copy the child process's output until it exits. Meanwhile, let `host` answer the policy node's requests."""
        while self._targets:
            ready = wait([*self._targets, host.source] if host else list(self._targets), POLL_S)
            if not ready and self._child.poll() is not None:
                break  # The child has exited, but a process that it started still holds the pipes.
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
