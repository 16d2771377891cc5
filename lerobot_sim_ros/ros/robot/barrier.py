"""Finds out that a node has dealt with all that was sent to it, by asking it a question that every node answers.

Topics have no common order, and rclcpp takes `/clock` on a thread of its own. But an executor runs a service after
the timers and subscriptions that are ready beside it, and an answer leaves after what the node has published before.
"""

import time
from collections.abc import Callable, Iterable

from rcl_interfaces.srv import GetParameters
from rclpy.client import Client
from rclpy.task import Future

from ..node import RosNode
from .controlled import POLL_S, Work

SILENCE_S = 5.0
RESEND_S = 1.0  # a call or its reply is lost if it comes before the other side has matched


class Barrier:
    """A node that stays silent is left out from then on: it may be one that spins only between two ticks."""

    def __init__(self, node: RosNode) -> None:
        self._node = node
        self._clients: dict[str, Client] = {}
        self._members: list[Client] = []

    def meet(self, names: Iterable[str]) -> None:
        """Ask these nodes from now on, also those that were left out."""
        wanted = set(names)
        for name in self._clients.keys() - wanted:
            self._node.rclpy_node.destroy_client(self._clients.pop(name))
        for name in wanted - self._clients.keys():
            self._clients[name] = self._node.rclpy_node.create_client(GetParameters, f"{name}/get_parameters")
        self._members = list(self._clients.values())

    def cross(self, limit_s: float = SILENCE_S, unless: Callable[[], bool] = lambda: False) -> Work[bool]:
        """Returns whether there is a node to ask, and each has answered."""
        asked = [client for client in self._members if client.service_is_ready()]
        calls: dict[Client, list[Future]] = {client: [] for client in asked}
        silent, began_at, resend_at = asked, time.monotonic(), 0.0
        try:
            while silent and not unless():
                now = time.monotonic()
                if now - began_at > limit_s:
                    self._members = [client for client in self._members if client not in silent]
                    return False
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
        return bool(asked) and not silent

    def drain(self, limit_s: float = SILENCE_S, unless: Callable[[], bool] = lambda: False) -> Work[bool]:
        """After a tick: whether its timers have run. The first answer may leave as the clock is only being read."""
        return (yield from self.cross(limit_s, unless)) and (yield from self.cross(limit_s, unless))
