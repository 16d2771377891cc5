"""Handles a policy server's address and API key, and keeps both out of stored error messages."""

import os
import re
from urllib.parse import SplitResult, parse_qsl, urlsplit

from ...core.errors import UsageError
from ...core.system.privacy import without_paths

VLA_EVAL, LEROBOT = "vla_eval", "lerobot"
DEFAULT_PORTS = {"openpi": 8000, VLA_EVAL: 8000, LEROBOT: 7447}  # The keys are the server types.
KEY_VARIABLE = "LEROBOT_SIM_ROS_API_KEY"
MOST_CHARACTERS = 300  # The length to which a server's error message is cut.


def full_endpoint(server_type: str, given: str) -> str:
    """Validate a server address, and expand it to a websocket URL or, for lerobot's server, a Zenoh endpoint.

    The error messages do not repeat the address, because it may contain a secret.
    """
    text = given.strip() or f"127.0.0.1:{DEFAULT_PORTS[server_type]}"
    if server_type == LEROBOT:
        endpoint, form = text if "/" in text else f"tcp/{text}", "tcp/HOST:PORT"
        is_valid = re.fullmatch(r"[a-z-]+/[^/\s]+:\d+([?#].*)?", endpoint) is not None
    else:
        endpoint, form = text if "/" in text else f"ws://{text}", "ws://HOST:PORT, wss://HOST"
        is_valid = re.fullmatch(r"wss?://[^/\s]+(/\S*)?", endpoint) is not None
    if "@" in endpoint:
        raise UsageError(f"--policy_server.endpoint must not contain a password. Put an API key into {KEY_VARIABLE}.")
    if not (is_valid and _host(endpoint)):
        raise UsageError(f"--policy_server.endpoint must be {form} or HOST:PORT for the server type {server_type}.")
    return endpoint


def api_key() -> str:
    """Return the policy server's API key from the environment, or "" if none is set."""
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"The API key in {KEY_VARIABLE} must be one line of printable ASCII.")
    return key


def redact_error(text: str, endpoint: str) -> str:
    """Shorten a server's or a socket's error message to one line that is safe to store in the results.

    Any traceback, the API key, the server's address and folder paths are removed.
    """
    url = _as_url(endpoint)
    text = re.split(r"(?m)^[ \t].*\n", text)[-1]  # A traceback's frames are indented.
    for secret in filter(None, (api_key(), endpoint, url.netloc, url.query)):
        text = text.replace(secret, "…")
    parts = [url.hostname, url.port, *url.path.split("/"), *(value for _, value in parse_qsl(url.query))]
    # Remove every IP address too, because the message may show the one that the host name resolved to.
    words = [*(re.escape(str(part)) for part in parts if part), r"\d{1,3}(\.\d{1,3}){3}"]
    text = re.sub(rf"(?i)(?<!\w)({'|'.join(words)})(?!\w)", "…", text)
    line = "".join(filter(str.isprintable, " ".join(text.split())[:MOST_CHARACTERS]))
    return str(without_paths(line))


def _as_url(endpoint: str) -> SplitResult:
    return urlsplit(endpoint if "://" in endpoint else endpoint.replace("/", "://", 1))


def _host(endpoint: str) -> str:
    """Return the endpoint's host name, or "" if the host or the port is malformed."""
    try:
        url = _as_url(endpoint)
        return (url.hostname or "") if url.port != 0 else ""
    except ValueError:
        return ""
