"""Only the same user may connect to an agent in memory."""

import os
import socket

from lerobot_sim_ros.agents.python import relay


def test_the_agents_socket_is_closed_to_other_users(monkeypatch):
    with relay.own_connection(socket.socketpair()[0]) as connection:
        assert not connection.closed
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert relay.own_connection(socket.socketpair()[0]) is None
