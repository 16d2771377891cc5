"""Keeps this machine's folders, the user's name and other secrets out of the files that get shared."""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_WHOLE_PATH = re.compile(r"(--[\w.]+=)?(?:file://)?((?:\.\./)*/?(?<=/)[^\n]*)")
_PATH_IN_TEXT = re.compile(r"(?:file://|(?<![\w/.:~…<)\]]))((?:/[^\s/'\",;()\[\]{}<>]+){2,})")


def without_paths(content: Any) -> Any:
    """Return a copy of a JSON-like tree in which each absolute path is shortened to its last part, as `…/name`."""
    if isinstance(content, Mapping):
        return {key: without_paths(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [without_paths(item) for item in content]
    if not isinstance(content, str):
        return content
    if whole := _WHOLE_PATH.fullmatch(content):  # A path with spaces can only be recognised if it is the entire string.
        return (whole[1] or "") + _last_name(whole[2])
    if len(_home().parts) > 2:
        content = content.replace(str(_home()), "/home/~")  # The user's name may contain a space.
    return _PATH_IN_TEXT.sub(lambda match: _last_name(match[1]), content)


def _last_name(text: str) -> str:
    path = Path(text)
    if path.parts[-3:-2] == ("checkpoints",):  # In lerobot-train's layout, the last part is always the same.
        return "/".join(["…", *path.parts[-3:]])
    return "…" if path.name in ("~", _home().name) else f"…/{path.name}"


def _home() -> Path:
    return Path(os.path.expanduser("~"))


def salted_digest(secret: str, salt: str) -> str:
    """Hash a secret as `SALT:DIGEST`, so that it can be recognised later. scrypt makes guessing the secret slow."""
    digest = hashlib.scrypt(os.fsencode(secret), salt=salt.encode(), n=2**14, r=8, p=1, dklen=16)
    return f"{salt}:{digest.hex()}"


def salt_of(digest: str) -> str:
    """Return the salt part of a `SALT:DIGEST` string."""
    return digest.partition(":")[0]


def shell_variable(name: str, message: str) -> str:
    """Return the shell expression `"${NAME:?message}"`, which stands in for a secret value in a stored command.

    If the variable is not set when the command is run, the shell stops and prints `message`.
    """
    # Other characters are replaced, because no way of quoting them here works in both bash and zsh.
    safe = re.sub(r"[^\w .,:/@+=-]", "?", message)
    return f'"${{{name}:?{safe}}}"'
