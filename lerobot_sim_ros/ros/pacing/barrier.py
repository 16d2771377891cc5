"""Confirms that the user's nodes have processed all messages sent to them, by calling their parameter service.

This is needed because messages on different topics arrive in no fixed order, and rclcpp receives `/clock` on a separate
thread. It works because an executor runs ready timers and subscriptions before a service callback. The response is
therefore sent after anything that those callbacks published. A callback on another thread may still be running at that
point. Only the thread states of the node's process can show that.
"""

import math
from collections.abc import Callable, Collection, Iterable, Sequence

from rcl_interfaces.srv import GetParameters
from rclpy.client import Client
from rclpy.task import Future

from .. import graph
from ..node import RosNode
from .work import POLL_S, WallClock, Work

SILENCE_S = 5.0
RESEND_S = 1.0  # A request or its response is lost if it is sent before DDS has connected the two sides.
BUSY_TIMEOUT_S = 10.0  # A process that computes for longer than this may never become idle.
THREAD_POLL_S = 0.0005

type Condition = Callable[[], bool]


class Barrier:
    """Waits until the user's nodes have processed their pending messages, by calling `get_parameters` on each.

    A node that does not respond in time is skipped from then on, because it may spin its executor only between two
    periods of its control loop.
    """

    def __init__(self, node: RosNode, wall: WallClock, is_at_rest: Condition | None = None) -> None:
        """Prepare to wait for the user's nodes. No node is waited for until a `select_nodes` method is called.

        `is_at_rest` returns whether all threads of those nodes are idle. It is available only if the sim started the
        nodes.
        """
        self._node, self._wall, self._is_at_rest = node, wall, is_at_rest
        self._clients: dict[str, Client] = {}
        self._stages: list[list[Client]] = []
        self._ignores_threads = False  # This is set once the wait for the threads of the user's node has timed out.
        self._limit_s = SILENCE_S
        self.caveat = ""  # This says why the nodes may not have processed their messages after all.

    def select_nodes(self, commanders: Iterable[graph.Endpoint]) -> None:
        """Choose the nodes to wait for: those that own these endpoints, and those that send data to them.

        The senders are waited for first. A node that was dropped earlier for not responding is included again.
        """
        self.select_nodes_by_name(graph.with_sources(self._node, commanders))

    def select_nodes_by_name(self, stages: Sequence[Collection[str]]) -> None:
        """Choose the nodes to wait for, as groups of node names. The groups are waited for one after the other."""
        wanted = {name for stage in stages for name in stage}
        for name in self._clients.keys() - wanted:
            self._node.rclpy_node.destroy_client(self._clients.pop(name))
        for name in wanted - self._clients.keys():
            self._clients[name] = self._node.rclpy_node.create_client(GetParameters, f"{name}/get_parameters")
        self._stages = [[self._clients[name] for name in stage] for stage in stages]
        self._ignores_threads, self._limit_s, self.caveat = False, SILENCE_S, ""

    def reaches_all(self) -> bool:
        """Return whether the parameter service of every selected node has been discovered."""
        return all(client.service_is_ready() for stage in self._stages for client in stage)

    def trust(self) -> None:
        """Wait for the nodes' service responses without a timeout from now on.

        Call this once the nodes have shown that they respond even while sim time is paused.
        """
        self._limit_s = math.inf

    def cross(self, limit_s: float = 0.0, unless: Condition = lambda: False) -> Work[bool]:
        """Call the parameter service of each selected node, and wait for the responses.

        Return true if there was a node to call and all nodes responded. `limit_s` can raise the timeout, and the wait
        ends early once `unless` returns true.
        """
        answers = []
        for stage in self._stages:
            if asked := [client for client in stage if client.service_is_ready()]:
                answers.append((yield from self._ask(stage, asked, max(limit_s, self._limit_s), unless)))
                if answers[-1]:
                    yield from self._await_idle_threads(unless)
        return bool(answers) and all(answers)

    def drain(self, limit_s: float = 0.0, unless: Condition = lambda: False) -> Work[bool]:
        """Wait until the nodes have run the timers that a new `/clock` time triggered. Return whether they responded.

        This takes two round trips, because a node may send the first response while it is still reading the clock.
        """
        return (yield from self.cross(limit_s, unless)) and (yield from self.cross(limit_s, unless))

    def _ask(self, stage: list[Client], silent: list[Client], limit_s: float, unless: Condition) -> Work[bool]:
        calls: dict[Client, list[Future]] = {client: [] for client in silent}
        began_at, resend_at = self._wall.now(), 0.0
        try:
            while silent and not unless():
                now = self._wall.now()
                if now - began_at > limit_s:
                    stage[:] = [client for client in stage if client not in silent]
                    self.caveat = f"{silent[0].srv_name} did not answer, so its node may have missed sensor data"
                    break
                if now >= resend_at:
                    resend_at = now + max(RESEND_S, now - began_at)
                    for client in silent:
                        calls[client].append(client.call_async(GetParameters.Request()))
                yield POLL_S
                silent = [x for x in silent if not any(call.done() for call in calls[x]) and x.service_is_ready()]
        finally:
            for client, futures in calls.items():
                for call in futures:
                    client.remove_pending_request(call)
        return not silent

    def _await_idle_threads(self, unless: Condition) -> Work[None]:
        deadline = self._wall.now() + BUSY_TIMEOUT_S
        while self._is_at_rest and not (self._ignores_threads or unless() or self._is_at_rest()):
            if self._wall.now() > deadline:
                self._ignores_threads, self.caveat = True, "the node's threads did not become idle between two ticks"
            yield THREAD_POLL_S
