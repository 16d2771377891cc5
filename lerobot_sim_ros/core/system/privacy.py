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
    """A JSON-like tree in which each absolute path is cut to its last name, as `…/name`."""
    if isinstance(content, Mapping):
        return {key: without_paths(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [without_paths(item) for item in content]
    if not isinstance(content, str):
        return content
    if whole := _WHOLE_PATH.fullmatch(content):  # only here can a path be known to include spaces
        return (whole[1] or "") + _last_name(whole[2])
    if len(_home().parts) > 2:
        content = content.replace(str(_home()), "/home/~")  # a user's name may have a space
    return _PATH_IN_TEXT.sub(lambda match: _last_name(match[1]), content)


def _last_name(text: str) -> str:
    path = Path(text)
    if path.parts[-3:-2] == ("checkpoints",):  # lerobot-train's layout, whose last name is always the same
        return "/".join(["…", *path.parts[-3:]])
    return "…" if path.name in ("~", _home().name) else f"…/{path.name}"


def _home() -> Path:
    return Path(os.path.expanduser("~"))


def salted_digest(secret: str, salt: str) -> str:
    """Return `SALT:DIGEST`, by which a secret can be recognised later. scrypt makes guessing it slow."""
    digest = hashlib.scrypt(os.fsencode(secret), salt=salt.encode(), n=2**14, r=8, p=1, dklen=16)
    return f"{salt}:{digest.hex()}"


def salt_of(digest: str) -> str:
    """Return the salt of a `salted_digest`."""
    return digest.partition(":")[0]


def shell_variable(name: str, message: str) -> str:
    """Return a word for a command's value that is not stored. If it is not set, the shell stops with `message`."""
    safe = re.sub(r"[^\w .,:/@+=-]", "?", message)  # bash and zsh do not agree on any way to quote the others here
    return f'"${{{name}:?{safe}}}"'
