"""Implements msgpack over a websocket, which openpi and vla-eval both use. Replies are parsed only as plain data."""

import hashlib
from collections.abc import Iterator, Mapping, Sized
from contextlib import ExitStack, contextmanager, suppress
from http import HTTPStatus
from ssl import SSLCertVerificationError
from typing import Any, override

import msgpack
import numpy as np
from numpy.typing import NDArray
from websockets import CloseCode, ConnectionClosed, InvalidStatus, State, WebSocketException
from websockets.sync.client import connect

from ...core.errors import RunError, UsageError
from ...core.settings import Json
from .address import KEY_VARIABLE, api_key
from .connection import Connection, NotReady, Target

MOST_REPLY_BYTES = 16 * 2**20
# These limit the size of a parsed reply, because one byte of msgpack can become a Python object of a hundred bytes.
LONGEST_LIST, MOST_VALUES = 100_000, 1_000_000
GREETING_S = 10.0
ARRAY_FIELDS = ("__ndarray__", "data", "dtype", "shape")


class WebsocketClient(Connection):
    """Implements the websocket connection and the msgpack encoding that the openpi and vla-eval clients share."""

    def __init__(self, target: Target) -> None:
        self._timeout_s, self._exit = target.timeout_s, ExitStack()
        key = api_key()
        try:
            opening = connect(
                target.endpoint,
                additional_headers={"Authorization": f"Api-Key {key}"} if key else None,
                compression=None,
                proxy=None,
                max_size=MOST_REPLY_BYTES,
                open_timeout=GREETING_S,
                close_timeout=1,
                ping_interval=None,  # openpi's server does not answer pings while it infers or compiles.
            )
            self._socket = self._exit.enter_context(opening)
        except InvalidStatus as error:
            raise _refusal(error.response.status_code, has_key=bool(key)) from error
        except SSLCertVerificationError as error:
            raise UsageError(f"The policy server's certificate is not trusted: {error.verify_message}") from error
        except (OSError, WebSocketException) as error:
            raise NotReady(f"No connection: {getattr(error, 'strerror', None) or error}.") from error
        try:
            self.identity = self._greet()
        except RunError as error:
            self.close()
            if isinstance(error, UsageError):
                raise
            raise NotReady(f"The server sent no greeting ({error}). Is it really of the type {target.type}?") from error

    @property
    @override
    def is_open(self) -> bool:
        return self._socket.state is State.OPEN

    @override
    def close(self) -> None:
        self._exit.close()

    def _greet(self) -> Json:
        """Perform the protocol's opening handshake, and return what the server reports about its policy."""
        raise NotImplementedError

    def _send(self, content: Json, byte_keys: bool = False) -> None:
        def packed(array: NDArray[Any]) -> dict[Any, object]:
            keys = map(str.encode, ARRAY_FIELDS) if byte_keys else ARRAY_FIELDS
            return dict(zip(keys, (True, array.tobytes(), array.dtype.str, array.shape), strict=True))

        with _closing_as_error():
            self._socket.send(msgpack.packb(content, default=packed))

    def _receive_greeting(self, part: str = "") -> Json:
        """Return the policy server's first message, and store a hash of that message in `self.greeting`.

        If `part` is given, hash only the message's entry with that name, because the other entries vary.
        """
        message = self._receive(GREETING_S)
        try:
            self.greeting = hashlib.sha256(msgpack.packb(message.get(part) if part else message)).hexdigest()
        except ValueError as error:
            raise RunError("the server's reply is nested too deeply") from error
        return message

    def _receive(self, timeout_s: float) -> Json:
        try:
            with _closing_as_error():
                frame = self._socket.recv(timeout_s)
        except TimeoutError:
            raise RunError(f"no reply within {timeout_s:g} s") from None
        if isinstance(frame, str):  # openpi sends a traceback as a text frame.
            raise RunError(frame)
        try:
            content = _unpack(frame)
        except (ValueError, TypeError) as error:
            limits = f"{MOST_VALUES:,} values and {LONGEST_LIST:,} in one list"
            raise RunError(f"the server's reply is not msgpack, or is over the limits of {limits}") from error
        if not isinstance(content, dict):
            raise RunError("the server's reply is not a map of names to values")
        return content


def _unpack(frame: bytes) -> object:
    count = 0

    def counted(values: Sized) -> Sized:
        nonlocal count
        count += 1 + len(values)
        if count > MOST_VALUES:
            raise ValueError("too many values")
        return values

    limits = {"max_array_len": LONGEST_LIST, "max_map_len": LONGEST_LIST}
    return msgpack.unpackb(frame, list_hook=counted, object_hook=counted, **limits)


def actions_in(reply: object) -> NDArray[Any]:
    """Extract the actions from a server's reply, where they may be an encoded NumPy array or lists of numbers."""
    if not isinstance(reply, Mapping) or (actions := reply.get("actions", reply.get("action"))) is None:
        raise RunError("the server's reply has no 'actions'")
    with suppress(TypeError, ValueError, OverflowError, SyntaxError):
        if isinstance(actions, Mapping):
            _, data, dtype, shape = (actions.get(name, actions.get(name.encode())) for name in ARRAY_FIELDS)
            array = np.frombuffer(data, str(dtype)).reshape(shape)
        else:
            array = np.array(actions if _is_table_of_numbers(actions) else None)
        if array.dtype.kind in "fiu":
            return array
    raise RunError("the server's actions are not an array of numbers")


def _is_table_of_numbers(values: object) -> bool:
    """Return whether `values` is a list of numbers, or a list of lists of numbers.

    Check this before calling NumPy, which pads every item to the longest string and so could exhaust the memory.
    """
    if not isinstance(values, list):
        return False
    rows = (row if isinstance(row, list) else [row] for row in values)
    return all(isinstance(value, int | float) for row in rows for value in row)


@contextmanager
def _closing_as_error() -> Iterator[None]:
    try:
        yield
    except ConnectionClosed as error:
        if error.sent and error.sent.code == CloseCode.MESSAGE_TOO_BIG:
            raise RunError(f"the server's reply is over the limit of {MOST_REPLY_BYTES // 2**20} MiB") from error
        raise RunError("the connection was lost") from error


def _refusal(status: int, has_key: bool) -> RunError:
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        what = f"rejects the key in {KEY_VARIABLE}" if has_key else f"wants a key. Put it into {KEY_VARIABLE}"
        return UsageError(f"The policy server {what} (HTTP {status}).")
    # These statuses come from a proxy in front of the server.
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS:
        return NotReady(f"The server answers with HTTP {status}.")
    return UsageError(f"--policy_server.endpoint answers with HTTP {status}, so it is not a policy server's websocket.")
