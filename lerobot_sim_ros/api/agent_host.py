"""Runs the caller's agent in the caller's process, for the policy node at the other end of `agents/python/relay.py`."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any

from ..agents.base import Agent
from ..agents.kinds import PolicyInMemoryKind, PythonObjectKind
from ..agents.python import relay
from ..agents.python.user_object import PythonObjectAgent, UserAgent
from ..core.episode.description import Description
from ..core.episode.records import EpisodeKey
from ..core.errors import UsageError
from ..core.run.spec import RunSpec
from .caller_state import preserved_environment, preserved_random_state

if TYPE_CHECKING:
    from lerobot.processor import PolicyProcessorPipeline

_ONE_AT_A_TIME = threading.RLock()  # agents in two threads would draw each other's random numbers


class AgentHost:
    """Answers one policy node at a time. `spec` tells the run where to find it."""

    def __init__(self, spec: PythonObjectKind, listener: socket.socket, make: Callable[[Description], Agent]) -> None:
        self.spec, self._listener, self._make = spec, listener, make
        self._connection: Connection | None = None

    @property
    def source(self) -> Connection | socket.socket:
        """What to wait for before calling `serve`."""
        return self._connection or self._listener

    def serve(self) -> None:
        """Take a connection, or answer one message. What the agent raises is passed on."""
        if self._connection is None:
            self._connection = relay.own_connection(self._listener.accept()[0])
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
    is_policy = _is_policy(agent, preprocessor, postprocessor)
    with _ONE_AT_A_TIME, preserved_environment(), preserved_random_state(), ExitStack() as stack:
        address, listener = relay.listen()
        stack.enter_context(listener)
        if is_policy:
            import torch

            from ..agents.policy.agent import Processors, bare
            from ..agents.python import policy_in_memory

            policy, processors = bare(agent), Processors(preprocessor, postprocessor)
            stack.enter_context(policy_in_memory.borrowed(agent, processors))
            spec = PolicyInMemoryKind(
                address, type(policy).__name__, str(policy.config.device), torch.get_num_threads()
            )
            host = AgentHost(spec, listener, partial(policy_in_memory.agent_for, agent, processors, run))
        else:
            host = AgentHost(
                PythonObjectKind(address, type(agent).__name__), listener, partial(PythonObjectAgent, agent)
            )
        stack.callback(host.disconnect)
        yield host


def _is_policy(agent: object, preprocessor: object, postprocessor: object) -> bool:
    """False for a `UserAgent`. Raises if the arguments are neither that nor a LeRobot policy with its processors."""
    if isinstance(agent, type):
        raise UsageError(f"agent is the class {agent.__name__}. Pass an instance of it.")
    has_processors = preprocessor is not None or postprocessor is not None
    if isinstance(agent, UserAgent) and not has_processors:
        return False
    modules = agent.modules() if hasattr(agent, "modules") else ()
    if not any(hasattr(module, "count_queued_actions") for module in modules):
        if isinstance(agent, UserAgent):
            raise UsageError(f"preprocessor and postprocessor go with a LeRobot policy, not a {type(agent).__name__}.")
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
    if "postprocessor" in getattr(preprocessor, "name", ""):
        raise UsageError("preprocessor is the policy's postprocessor. Swap the two.")
    return True
