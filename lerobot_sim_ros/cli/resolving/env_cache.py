"""Caches on disk the settings that lerobot derives from the `--env.*` flags, because asking lerobot imports torch.

An entry is looked up by the flags and by a hash of the code that computed the entry, so it cannot become stale.
"""

import hashlib
import json
import os
from contextlib import suppress
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from ...core import benchmark
from ...core.settings import Json
from ...core.system.files import write_json


def load(flags: dict[str, str]) -> Json | None:
    """Return the cached settings for these env flags, or None if the entry is missing or damaged."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        entry = json.loads(_path(flags).read_bytes())
        if entry["sha256"] == _digest(entry["content"]):
            return dict(entry["content"])
    return None


def store(flags: dict[str, str], content: Json) -> None:
    """Cache the settings for these env flags. Do nothing if the cache folder cannot be written."""
    with suppress(OSError):
        write_json(_path(flags), {"sha256": _digest(content), "content": content})


def _path(flags: dict[str, str]) -> Path:
    lerobot = find_spec("lerobot")
    if lerobot is None or lerobot.origin is None:
        raise ModuleNotFoundError(name="lerobot")
    ours = Path(__file__).with_name("benchmark.py"), Path(benchmark.__file__)
    sources = [*sorted(Path(lerobot.origin).with_name("envs").glob("*.py")), *ours]
    code = [hashlib.sha256(path.read_bytes()).hexdigest() for path in sources]  # A checkout may have been edited.
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "lerobot_sim_ros/envs")
    return folder / f"{_digest([flags, version('lerobot'), code])}.json"


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
