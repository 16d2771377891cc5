"""Runs agents in forked processes, called lanes, which compute in parallel and share the memory of the weights.

Threads would not work, because they share the GIL and the random number generators that a policy samples from.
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
    """Fork `lanes` processes to run the agents, and return a proxy for each agent.

    Agent i runs in process i modulo `lanes`. Each process calls `prepare` first.
    """
    gc.freeze()  # Otherwise each fork's garbage collector would write to, and so copy, every page of objects.
    parent, forks = os.getpid(), []
    for _ in range(lanes):
        ours, theirs = Pipe()
        if (pid := os.fork()) == 0:
            _serve(theirs, agents, prepare, parent)
        theirs.close()
        forks.append((ours, pid))
    return [_Proxy(*forks[number % lanes], number, agent.needs_images) for number, agent in enumerate(agents)]


class _Proxy(BatchAgent):
    """Forwards calls to an agent in a forked process.

    The proxies of one process share a pipe, so call them from one thread.
    """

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
            # The fork has died. Kill this node too, because a killed node is restarted.
            os.kill(os.getpid(), signal.SIGKILL)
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
