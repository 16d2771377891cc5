"""One connection to a policy server: its address, its key, and replies that are wrong."""

import pickle
import time
from http import HTTPStatus

import msgpack
import numpy as np
import pytest
from openpi_client import msgpack_numpy
from policy_servers import free_port, reply_to

from lerobot_sim_ros.agents.servers.address import KEY_VARIABLE, full_endpoint, redact_error
from lerobot_sim_ros.agents.servers.connection import NotReady
from lerobot_sim_ros.agents.servers.websocket import MOST_REPLY_BYTES
from lerobot_sim_ros.core.errors import RunError, UsageError


def array(**fields):
    return msgpack.packb(
        {"actions": {"__ndarray__": True, "data": bytes(16), "dtype": "<f4", "shape": [2, 2], **fields}}
    )


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (pickle.dumps({"actions": [[1.0, 2.0]]}), "not msgpack"),
        (msgpack.packb([1, 2]), "not a map"),
        (msgpack.packb({"other": 1}), "no 'actions'"),
        (array(dtype="|O", shape=[2]), "not an array of numbers"),
        (array(dtype="<U1"), "not an array of numbers"),
        (array(dtype="<c8", shape=[2]), "not an array of numbers"),
        (array(shape=[10**9, 10**9]), "not an array of numbers"),
        (array(data=None), "not an array of numbers"),
        (msgpack.packb({"actions": [[1.0, 2.0], [3.0]]}), "not an array of numbers"),
        (msgpack.packb({"actions": ["x" * 10**6, *[1] * 10**4]}), "not an array of numbers"),
        (msgpack_numpy.packb({"actions": np.zeros(MOST_REPLY_BYTES // 8)}), "over the limit of 16 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_reply_that_is_not_numbers_is_an_error(frame, cause):
    with pytest.raises(RunError, match=cause):
        reply_to(lambda _: frame)


@pytest.mark.parametrize("actions", [np.eye(2, dtype=">f8"), np.eye(2, dtype=np.float16), [[1, 0.0], [0, 1]]])
def test_actions_may_come_in_any_form_of_numbers(actions):
    assert reply_to(lambda _: actions).tolist() == [[1, 0], [0, 1]]


def test_a_slow_reply_is_an_error():
    with pytest.raises(RunError, match=r"no reply within 0\.1 s"):
        reply_to(lambda _: time.sleep(0.5), timeout_s=0.1)


def test_the_key_goes_from_the_environment_to_the_server_and_through_no_proxy(monkeypatch):
    def guard(connection, request):
        if request.headers.get("Authorization") != "Api-Key right":
            return connection.respond(HTTPStatus.UNAUTHORIZED, "")

    monkeypatch.setenv("ws_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    for key, problem in (("", "wants a key"), ("wrong", "rejects the key"), ("a\nb", "one line")):
        monkeypatch.setenv(KEY_VARIABLE, key)
        with pytest.raises(UsageError, match=problem):
            reply_to(None, process_request=guard)
    monkeypatch.setenv(KEY_VARIABLE, "right\n")
    assert reply_to(lambda _: [1.0], process_request=guard) == [1.0]


def test_a_proxy_whose_server_is_loading_is_waited_for_and_another_protocol_is_not():
    with pytest.raises(NotReady, match="HTTP 503"):
        reply_to(None, process_request=lambda connection, _: connection.respond(HTTPStatus.SERVICE_UNAVAILABLE, ""))
    with pytest.raises(UsageError, match="type right"):
        reply_to(lambda _: [1.0], kind="vla_eval")


def test_endpoints():
    assert full_endpoint("openpi", "") == "ws://127.0.0.1:8000"
    assert full_endpoint("vla_eval", "[::1]:80") == "ws://[::1]:80"
    assert full_endpoint("openpi", "wss://gpu.example/a?b") == "wss://gpu.example/a?b"
    assert full_endpoint("lerobot", "gpu:7447") == full_endpoint("lerobot", "tcp/gpu:7447") == "tcp/gpu:7447"
    wrong = {
        "openpi": ("http://gpu", "tcp/gpu:1", "gpu:port", "gpu:99999", "ws://me:pw@gpu"),
        "lerobot": ("ws://gpu:1",),
    }
    for kind, endpoints in wrong.items():
        for endpoint in endpoints:
            with pytest.raises(UsageError, match="endpoint must"):
                full_endpoint(kind, endpoint)


def test_what_is_stored_of_an_error_is_one_short_line_without_the_address():
    text = "Traceback\n  File /a/b.py\nOSError: GPU.example (10.1.2.3) denies abc\x1b\nat port 4430" + "!" * 1000
    stored = redact_error(text, "wss://gpu.example:4430/v1?token=abc")
    assert stored.startswith("OSError: … (…) denies … at port …!") and len(stored) <= 300
