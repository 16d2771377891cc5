"""Where a policy server is and the key to it, and how both are kept out of what gets stored."""

import os
import re
from urllib.parse import SplitResult, parse_qsl, urlsplit

from ...core.errors import UsageError
from ...core.system.privacy import without_paths

VLA_EVAL, LEROBOT = "vla_eval", "lerobot"
DEFAULT_PORTS = {"openpi": 8000, VLA_EVAL: 8000, LEROBOT: 7447}  # of each type of server
KEY_VARIABLE = "LEROBOT_SIM_ROS_API_KEY"
MOST_CHARACTERS = 300  # of a server's own words


def full_endpoint(server_type: str, given: str) -> str:
    """A websocket's URL, or for lerobot a Zenoh endpoint. The errors do not repeat it, since it may hold a secret."""
    text = given.strip() or f"127.0.0.1:{DEFAULT_PORTS[server_type]}"
    if server_type == LEROBOT:
        endpoint, form = text if "/" in text else f"tcp/{text}", "tcp/HOST:PORT"
        is_valid = re.fullmatch(r"[a-z-]+/[^/\s]+:\d+([?#].*)?", endpoint) is not None
    else:
        endpoint, form = text if "/" in text else f"ws://{text}", "ws://HOST:PORT, wss://HOST"
        is_valid = re.fullmatch(r"wss?://[^/\s]+(/\S*)?", endpoint) is not None
    if "@" in endpoint:
        raise UsageError(f"--policy_server.endpoint must not hold a password. Put a key into {KEY_VARIABLE}.")
    if not (is_valid and _host(endpoint)):
        raise UsageError(f"--policy_server.endpoint must be {form} or HOST:PORT for the type {server_type}.")
    return endpoint


def api_key() -> str:
    """Empty if there is none."""
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{KEY_VARIABLE} must be one line of ASCII.")
    return key


def fit_to_store(text: str, endpoint: str) -> str:
    """What a server or a socket said, as one short line without a traceback, the key, the address and any folder."""
    url = _as_url(endpoint)
    text = re.split(r"(?m)^[ \t].*\n", text)[-1]  # a traceback's frames are indented
    for secret in filter(None, (api_key(), endpoint, url.netloc, url.query)):
        text = text.replace(secret, "…")
    parts = [url.hostname, url.port, *url.path.split("/"), *(value for _, value in parse_qsl(url.query))]
    words = [*(re.escape(str(part)) for part in parts if part), r"\d{1,3}(\.\d{1,3}){3}"]  # a name stands for an IP
    text = re.sub(rf"(?i)(?<!\w)({'|'.join(words)})(?!\w)", "…", text)
    line = "".join(filter(str.isprintable, " ".join(text.split())[:MOST_CHARACTERS]))
    return str(without_paths(line))


def _as_url(endpoint: str) -> SplitResult:
    return urlsplit(endpoint if "://" in endpoint else endpoint.replace("/", "://", 1))


def _host(endpoint: str) -> str:
    """Empty if the host or the port is malformed."""
    try:
        url = _as_url(endpoint)
        return (url.hostname or "") if url.port != 0 else ""
    except ValueError:
        return ""
