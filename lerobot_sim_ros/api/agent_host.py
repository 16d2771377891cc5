"""Runs the caller's agent in the caller's process, for the policy node at the other end of `agents/relay.py`."""

import os
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any

from ..agents.base import Agent
from ..agents.kinds import PolicyInMemorySpec, PythonObjectSpec
from ..agents.python_object import PythonObjectAgent, UserAgent
from ..core.errors import UsageError
from ..core.records import Description, EpisodeKey
from ..core.spec import RunSpec
from .caller_state import preserved_environment, preserved_random_state

if TYPE_CHECKING:
    from lerobot.processor import PolicyProcessorPipeline


class AgentHost:
    """Answers one policy node at a time. `spec` tells the run where to find it."""

    def __init__(self, spec: PythonObjectSpec, listener: socket.socket, make: Callable[[Description], Agent]) -> None:
        self.spec, self._listener, self._make = spec, listener, make
        self._connection: Connection | None = None

    @property
    def source(self) -> Connection | socket.socket:
        """What to wait for before calling `serve`."""
        return self._connection or self._listener

    def serve(self) -> None:
        """Take a connection, or answer one message. What the agent raises is passed on."""
        if self._connection is None:
            self._connection = Connection(self._listener.accept()[0].detach())
            return
        try:
            message = self._connection.recv()
        except (EOFError, OSError):  # the node has ended; if the run goes on, another connects
            self.disconnect()
            return
        answer = self._answer(message)
        with suppress(ConnectionError):
            self._connection.send(answer)

    def disconnect(self) -> None:
        """End the present connection, on which the node exits."""
        connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def _answer(self, message: Any) -> object:
        if isinstance(message, Description):
            self._agent = self._make(message)
            return self._agent.needs_images
        if isinstance(message, EpisodeKey):
            self._agent.reset(message)
            return None
        return self._agent.act(message)


@contextmanager
def hosting(
    agent: Any,
    preprocessor: "PolicyProcessorPipeline | None",
    postprocessor: "PolicyProcessorPipeline | None",
    run: RunSpec,
) -> Iterator[AgentHost]:
    """Afterwards the environment, the random generators and a policy's modes are as before."""
    with ExitStack() as stack:
        stack.enter_context(preserved_environment())
        stack.enter_context(preserved_random_state())
        make: Callable[[Description], Agent]
        if isinstance(agent, UserAgent) and preprocessor is None and postprocessor is None:
            kind, make, name = PythonObjectSpec, partial(PythonObjectAgent, agent), type(agent).__name__
        else:
            _require_policy(agent, preprocessor, postprocessor)
            from ..agents import policy_in_memory
            from ..agents.policy import Processors, bare

            processors = Processors(preprocessor, postprocessor)
            stack.enter_context(policy_in_memory.borrowed(agent, processors))
            make = partial(policy_in_memory.agent_for, agent, processors, run)
            kind, name = PolicyInMemorySpec, type(bare(agent)).__name__
        address, listener = stack.enter_context(_private_socket())
        host = AgentHost(kind(address, name), listener, make)
        stack.callback(host.disconnect)
        yield host


def _require_policy(agent: object, preprocessor: object, postprocessor: object) -> None:
    modules = agent.modules() if hasattr(agent, "modules") else ()
    if not any(hasattr(module, "count_queued_actions") for module in modules):
        raise UsageError(
            f"agent is a {type(agent).__name__}. Pass an object with reset(key) and act(observation), or a LeRobot "
            "policy as agent=policy, preprocessor=…, postprocessor=…. A checkpoint or a built-in agent goes into the "
            'settings: {"policy.path": FOLDER} or {"agent": "random"}.'
        )
    if not (hasattr(preprocessor, "steps") and hasattr(postprocessor, "steps")):
        raise UsageError(
            "A LeRobot policy needs its two processors, or it would run unnormalised. Pass those of "
            "make_pre_post_processors as preprocessor=… and postprocessor=…."
        )


@contextmanager
def _private_socket() -> Iterator[tuple[str, socket.socket]]:
    """In a folder that only this user can enter, since messages are pickled."""
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            address = f"/proc/{os.getpid()}/fd/{descriptor}/agent"  # its own path may be too long for a socket's
            listener.bind(address)
            listener.listen()
            yield address, listener
        finally:
            os.close(descriptor)
