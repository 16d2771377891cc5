"""Runs the agent that was passed to the Python API in the caller's process, on behalf of the policy node.

The policy node's end of the connection is in `agents/python/relay.py`.
"""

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

_ONE_AT_A_TIME = threading.RLock()  # Agents in two threads would consume each other's random numbers.


class AgentHost:
    """Answers a policy node's requests by calling an agent in this process. It serves one policy node at a time.

    `spec` holds the socket address to which the policy node connects.
    """

    def __init__(self, spec: PythonObjectKind, listener: socket.socket, make: Callable[[Description], Agent]) -> None:
        self.spec, self._listener, self._make = spec, listener, make
        self._connection: Connection | None = None

    @property
    def source(self) -> Connection | socket.socket:
        """Return the connection or listening socket to wait on. Call `serve` once it is readable."""
        return self._connection or self._listener

    def serve(self) -> None:
        """Accept a policy node's connection, or answer one of its messages. The agent's exceptions propagate."""
        if self._connection is None:
            self._connection = relay.own_connection(self._listener.accept()[0])
            return
        try:
            message = self._connection.recv()
        except (EOFError, OSError):  # The policy node has exited. If the run continues, a new node connects.
            self.disconnect()
            return
        answer = self._answer(message)
        with suppress(ConnectionError):
            self._connection.send(answer)

    def disconnect(self) -> None:
        """Close the current connection, which makes the policy node exit."""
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
    """Yield a host that serves the caller's agent object to the run's policy node.

    Afterwards, restore the environment variables, the random number generators and a policy's train or eval mode.
    """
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
            device, threads = str(policy.config.device), torch.get_num_threads()
            spec = PolicyInMemoryKind(address, type(policy).__name__, device, threads)
            host = AgentHost(spec, listener, partial(policy_in_memory.agent_for, agent, processors, run))
        else:
            make = partial(PythonObjectAgent, agent)
            host = AgentHost(PythonObjectKind(address, type(agent).__name__), listener, make)
        stack.callback(host.disconnect)
        yield host


def _is_policy(agent: object, preprocessor: object, postprocessor: object) -> bool:
    """Return True for a LeRobot policy with its processors, and False for an object with `reset` and `act`.

    Raise a UsageError for any other arguments.
    """
    if isinstance(agent, type):
        raise UsageError(f"agent is the class {agent.__name__}. Pass an instance of it.")
    has_processors = preprocessor is not None or postprocessor is not None
    if isinstance(agent, UserAgent) and not has_processors:
        return False
    modules = agent.modules() if hasattr(agent, "modules") else ()
    if not any(hasattr(module, "count_queued_actions") for module in modules):
        if isinstance(agent, UserAgent):
            raise UsageError(f"Only a LeRobot policy takes processors, but agent is a {type(agent).__name__}.")
        raise UsageError(
            f"agent is a {type(agent).__name__}. Pass an object with reset(key) and act(observation), or a LeRobot "
            "policy as agent=policy, preprocessor=…, postprocessor=…. A checkpoint or a built-in agent goes into the "
            'settings: {"policy.path": FOLDER} or {"agent": "random"}.'
        )
    if not (hasattr(preprocessor, "steps") and hasattr(postprocessor, "steps")):
        raise UsageError(
            "A LeRobot policy needs its two processors, or it would run unnormalised. Pass the results of "
            "make_pre_post_processors as preprocessor=… and postprocessor=…."
        )
    if "postprocessor" in getattr(preprocessor, "name", ""):
        raise UsageError("The policy's postprocessor was passed as preprocessor. Swap the two arguments.")
    return True
