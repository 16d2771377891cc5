"""Runs a plan's ROS nodes as child processes. No node outlives this process, and a killed node is restarted."""

import io
import os
import signal
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from typing import IO, NoReturn

from ..core.errors import INTERRUPTED, RunError
from ..core.system.process import ERROR_VARIABLE, PARENT_VARIABLE, reported_error
from ..ros import nodes
from ..ros.transport import remove_dead_segments
from .plan import NodeSpec, Plan

GRACE_S = 3.0
MOST_DEATHS, DEATHS_WITHIN_S = 5, 120.0
LOG_TAIL_BYTES = 6000


class RestartLimit:
    """Limits how often a node is restarted, so that a node that keeps dying ends the run."""

    def __init__(self) -> None:
        self._times: list[float] = []

    def allow_restart(self) -> bool:
        """Record that the node has died, and return whether it may be restarted."""
        now = time.monotonic()
        self._times = [*(then for then in self._times if now - then < DEATHS_WITHIN_S), now]
        return len(self._times) < MOST_DEATHS


class Child:
    """Manages the process of one ROS node, which runs in its own session.

    If `quiet` is set, the node's output is shown only if the node fails.
    """

    def __init__(self, spec: NodeSpec, environment: dict[str, str], may_fork: bool, quiet: bool) -> None:
        self.spec, self._may_fork, self.restarts = spec, may_fork, RestartLimit()
        # The node reports its error through a pipe and not a file, because the error may be a full disk. The pipe is
        # read only after the node has exited, so writing to it must not block.
        reading, writing = os.pipe2(os.O_NONBLOCK)
        self._error_in, self._error_out = io.FileIO(reading, "r"), io.FileIO(writing, "w")
        self._environment = {
            **environment,
            **spec.environment,
            PARENT_VARIABLE: str(os.getpid()),
            ERROR_VARIABLE: str(writing),
        }
        # Simulators and video encoders print a lot, so keep their output in a file.
        self._log: IO[bytes] | None = tempfile.TemporaryFile() if quiet else None  # noqa: SIM115
        self.start()

    def start(self) -> None:
        """Start or restart the node's process."""
        self._code: int | None = None
        sys.stdout.flush()
        sys.stderr.flush()
        outputs = [(self._log.fileno(), target) for target in (1, 2)] if self._log else []
        if self._may_fork and self.spec.forkable:
            self.pid = os.fork()
            if self.pid == 0:
                self._become_node(outputs)
            return
        command = [sys.executable, "-P", "-m", nodes.__name__, self.spec.executable, *self.spec.arguments()]
        actions: list[tuple[int, ...]] = [(os.POSIX_SPAWN_DUP2, *pair) for pair in outputs]
        environment = {**os.environ, **self._environment}
        self.pid = os.posix_spawn(sys.executable, command, environment, file_actions=actions, setsid=True)

    def _become_node(self, outputs: list[tuple[int, int]]) -> NoReturn:
        code = 1
        try:
            os.setsid()  # Ctrl-C reaches only the parent process, which then stops the nodes.
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, signal.SIG_DFL)
            for source, target in outputs:
                os.dup2(source, target)
            os.environ.update(self._environment)
            with open("/proc/self/comm", "w") as name:  # Otherwise top and ps would show the parent's name.
                name.write(self.spec.executable)
            code = nodes.run_node(self.spec.executable, self.spec.arguments())
        except BaseException:
            traceback.print_exc()
        finally:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(code)

    def poll(self) -> int | None:
        """Return the node's exit code, which is negative after a signal, or None while the node is running."""
        if self._code is None and os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            self.signal(signal.SIGKILL)  # Kill the node's own children now, while its process id cannot be reused.
            self._code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        return self._code

    def signal(self, number: int) -> None:
        """Send a signal to the node if it is running. SIGKILL also goes to the processes that the node started."""
        if self._code is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)
                if number == signal.SIGKILL:
                    os.killpg(self.pid, number)

    def failure(self, code: int) -> RunError:
        """Return the error that the node reported, or else an error with its exit status and its last output."""
        log = ""
        if self._log:
            size = os.fstat(self._log.fileno()).st_size
            log = os.pread(self._log.fileno(), LOG_TAIL_BYTES, max(0, size - LOG_TAIL_BYTES)).decode(errors="replace")
        if (report := self._error_in.read()) and code > 0:
            return reported_error(report, code)
        how = f"keeps being killed by {signal.Signals(-code).name}" if code < 0 else f"exited with code {code}"
        return RunError(f"The {self.spec.executable} node {how}.\n{log}".strip())


class Graph:
    """Starts, monitors and stops the processes of all ROS nodes in a plan."""

    def __init__(self, plan: Plan, may_fork: bool = False, verbose: bool = False) -> None:
        remove_dead_segments()
        self.children: list[Child] = []
        try:
            for spec in plan.nodes:
                self.children.append(Child(spec, plan.environment, may_fork, quiet=not (spec.lead or verbose)))
        except BaseException:
            self.close()
            raise

    def poll(self) -> int | None:
        """Restart any node that was killed, and return the run's exit code, or None while the run is still going.

        The run ends when its main node, such as the evaluator, exits. Raise the error of any node that fails.
        """
        for child in self.children:
            code = child.poll()
            if code is None:
                continue
            name = child.spec.executable
            if child.spec.lead and code < 0:
                advice = " Finished episodes are kept. Repeat the command with --resume=true to continue."
                problem = f"The {name} node was killed by {signal.Signals(-code).name}."
                raise RunError(problem if name == "sim" else problem + advice)
            if child.spec.lead and code in (0, INTERRUPTED):
                return code
            if code > 0 or not child.restarts.allow_restart():
                raise child.failure(code)
            print(f"The {name} node in {child.spec.namespace} died. Starting it again.", file=sys.stderr)
            remove_dead_segments()
            child.start()
        return None

    def close(self) -> None:
        """Ask the nodes to stop, and kill those that are still running after `GRACE_S` seconds."""
        deadline = time.monotonic() + GRACE_S
        # Stop the lead node first, or it would report the exits of the sims as errors.
        for group in ([c for c in self.children if c.spec.lead], self.children):
            for child in group:
                child.signal(signal.SIGTERM)
            until = deadline if group is self.children else deadline - GRACE_S / 2
            while any(child.poll() is None for child in group) and time.monotonic() < until:
                time.sleep(0.005)
        for child in self.children:
            child.signal(signal.SIGKILL)
        while any(child.poll() is None for child in self.children):
            time.sleep(0.005)
        remove_dead_segments()


def run_plan(plan: Plan, verbose: bool = False) -> int:
    """Start the plan's ROS nodes, and wait until the main one, such as the evaluator, exits or a signal arrives.

    Return 0 or INTERRUPTED. Raise the error of any node that fails.
    """
    interrupts: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # Under nohup, keep ignoring SIGHUP.
            signal.signal(number, lambda received, _: interrupts.append(received))
    graph = Graph(plan, may_fork=True, verbose=verbose)
    try:
        code = None
        while not interrupts and (code := graph.poll()) is None:
            time.sleep(0.02)
        if code is None and len(plan.nodes) == 1:
            # Ctrl-C is the normal way to stop a standalone node, and a recorder must then still merge its episodes.
            graph.children[0].signal(signal.SIGTERM)
            deadline = time.monotonic() + (GRACE_S if plan.nodes[0].executable == "sim" else float("inf"))
            while (code := graph.poll()) is None and len(interrupts) < 2 and time.monotonic() < deadline:
                time.sleep(0.02)
            graph.children[0].signal(signal.SIGKILL)
    finally:
        graph.close()
    return INTERRUPTED if code is None else code
