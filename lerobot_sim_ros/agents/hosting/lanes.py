"""Runs agents in forks of this process: they compute at the same time, and the kernel shares their weights.

Threads would not do. They would share the interpreter's lock, and the generators that a policy draws from.
"""

import gc
import os
import signal
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn, override

from ...core.episode.records import EpisodeKey, Observation
from ...core.errors import RunError, explain
from ...core.system.process import PARENT_VARIABLE, die_with_parent
from ..base import BatchAgent, Decision


def in_lanes(agents: Sequence[BatchAgent], lanes: int, prepare: Callable[[], None]) -> list[BatchAgent]:
    """A stand-in for each agent. Number i runs in fork i mod `lanes`, which calls `prepare` first."""
    gc.freeze()  # or each fork's collector would touch, and so copy, every page of objects
    parent, forks = os.getpid(), []
    for _ in range(lanes):
        ours, theirs = Pipe()
        if (pid := os.fork()) == 0:
            _serve(theirs, agents, prepare, parent)
        theirs.close()
        forks.append((ours, pid))
    return [_StandIn(*forks[number % lanes], number, agent.needs_images) for number, agent in enumerate(agents)]


class _StandIn(BatchAgent):
    """Those of one lane must be called from one thread."""

    def __init__(self, connection: Connection, pid: int, number: int, needs_images: bool) -> None:
        self._connection, self._pid, self._number, self.needs_images = connection, pid, number, needs_images

    @override
    def reset(self, keys: Sequence[EpisodeKey | None]) -> None:
        self._call("reset", keys)

    @override
    def act(self, observations: Sequence[Observation | None]) -> Sequence[Decision]:
        return self._call("act", observations)

    @override
    def close(self) -> None:
        if not self._connection.closed:
            self._connection.close()
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)

    def _call(self, method: str, rows: object) -> Any:
        try:
            self._connection.send((self._number, method, rows))
            answer = self._connection.recv()
        except (EOFError, ConnectionError):
            os.kill(os.getpid(), signal.SIGKILL)  # the fork is dead; a node that is killed is started again
            raise
        if isinstance(answer, RunError):
            raise answer
        return answer


def _serve(connection: Connection, agents: Sequence[BatchAgent], prepare: Callable[[], None], parent: int) -> NoReturn:
    try:
        os.environ[PARENT_VARIABLE] = str(parent)
        die_with_parent()
        prepare()
        while True:
            number, method, rows = connection.recv()
            try:
                answer = getattr(agents[number], method)(rows)
            except RunError as error:
                answer = error
            except Exception as error:
                answer = RunError(explain(error))
            connection.send(answer)
    finally:
        os._exit(1)
