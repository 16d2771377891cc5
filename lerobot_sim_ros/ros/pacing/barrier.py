"""Finds out that the user's nodes have dealt with all that was sent to them, by a question that every node answers.

Topics have no common order, and rclcpp takes `/clock` on a thread of its own. But an executor runs a service after
the timers and subscriptions that are ready beside it, and an answer leaves after what the node has published before.
A callback on another thread may still be running then, which only the node's process shows.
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
RESEND_S = 1.0  # a call or its reply is lost if it comes before the other side has matched
RESTLESS_S = 10.0  # a process that computes for longer may never stop
GLANCE_S = 0.0005

type Condition = Callable[[], bool]


class Barrier:
    """A node that stays silent is left out from then on: it may be one that spins only between two ticks."""

    def __init__(self, node: RosNode, wall: WallClock, is_at_rest: Condition | None = None) -> None:
        """`is_at_rest` says whether no thread of the nodes is computing. Only nodes that the sim started have it."""
        self._node, self._wall, self._is_at_rest = node, wall, is_at_rest
        self._clients: dict[str, Client] = {}
        self._stages: list[list[Client]] = []
        self._is_restless = False  # the command's threads are no longer waited for
        self._limit_s = SILENCE_S
        self.caveat = ""  # why it no longer shows that the nodes are through

    def select_nodes(self, commanders: Iterable[graph.Endpoint]) -> None:
        """From now on, ask these nodes, and before them those that feed them. Also any that were left out."""
        self.select_nodes_by_name(graph.with_sources(self._node, commanders))

    def select_nodes_by_name(self, stages: Sequence[Collection[str]]) -> None:
        """From now on, ask the nodes of these names, stage by stage."""
        wanted = {name for stage in stages for name in stage}
        for name in self._clients.keys() - wanted:
            self._node.rclpy_node.destroy_client(self._clients.pop(name))
        for name in wanted - self._clients.keys():
            self._clients[name] = self._node.rclpy_node.create_client(GetParameters, f"{name}/get_parameters")
        self._stages = [[self._clients[name] for name in stage] for stage in stages]
        self._is_restless, self._limit_s, self.caveat = False, SILENCE_S, ""

    def reaches_all(self) -> bool:
        """Return whether each node's service has been found."""
        return all(client.service_is_ready() for stage in self._stages for client in stage)

    def trust(self) -> None:
        """The nodes have shown that they answer while the clock stands, so they may take any time."""
        self._limit_s = math.inf

    def cross(self, limit_s: float = 0.0, unless: Condition = lambda: False) -> Work[bool]:
        """Returns whether there is a node to ask, and each has answered. `limit_s` raises the time for that."""
        answers = []
        for stage in self._stages:
            if asked := [client for client in stage if client.service_is_ready()]:
                answers.append((yield from self._ask(stage, asked, max(limit_s, self._limit_s), unless)))
                if answers[-1]:
                    yield from self._await_rest(unless)
        return bool(answers) and all(answers)

    def drain(self, limit_s: float = 0.0, unless: Condition = lambda: False) -> Work[bool]:
        """After a tick: whether their timers have run. The first answer may leave as the clock is only being read."""
        return (yield from self.cross(limit_s, unless)) and (yield from self.cross(limit_s, unless))

    def _ask(self, stage: list[Client], silent: list[Client], limit_s: float, unless: Condition) -> Work[bool]:
        calls: dict[Client, list[Future]] = {client: [] for client in silent}
        began_at, resend_at = self._wall.now(), 0.0
        try:
            while silent and not unless():
                now = self._wall.now()
                if now - began_at > limit_s:
                    stage[:] = [client for client in stage if client not in silent]
                    self.caveat = (
                        f"{silent[0].srv_name} did not answer, so its node may not have had each tick's sensors"
                    )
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

    def _await_rest(self, unless: Condition) -> Work[None]:
        deadline = self._wall.now() + RESTLESS_S
        while self._is_at_rest and not (self._is_restless or unless() or self._is_at_rest()):
            if self._wall.now() > deadline:
                self._is_restless, self.caveat = True, "the node's threads did not come to rest between two ticks"
            yield GLANCE_S
