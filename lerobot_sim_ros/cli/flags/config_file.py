"""Converts a config file, or the settings passed to the Python API, into flag names and their text values."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from ...core.errors import UsageError

MAX_SETTINGS = 1000
MAX_DEPTH = 8
LISTS_OF_NAMES = ("task[]", "tags[]", "path[]")


def read_config_file(path: Path) -> dict[str, str]:
    """Read a `--config_path` YAML file, and return the text value of each flag that it sets."""
    from ...core.system.reading import read_yaml  # Import this late, so that `--help` does not load YAML.

    return as_flags(read_yaml(path, keeps_text=_keeps_text), path)


def _keeps_text(path: str) -> bool:
    """Return whether the YAML value at this dotted key must be read as text, so that 007 does not become a number.

    Most values must. The exceptions are the values that lerobot parses again, which keep their YAML types: those in
    lists (except lists of names), in keyword arguments and under `policy.*`.
    """
    if path.endswith("[]"):
        return path.endswith(LISTS_OF_NAMES)
    return "kwargs." not in path and (path == "policy.path" or not path.startswith("policy."))


def as_flags(settings: Mapping[str, object], source: object) -> dict[str, str]:
    """Flatten settings into dotted flag names and their text values.

    Nested and dotted keys may be mixed. `source` says where the settings came from, for error messages.
    """
    flags: dict[str, str] = {}
    for name, text in _flatten(settings, ""):
        if name in flags:
            raise UsageError(f"{source} sets {name[:60]} twice. Remove one of the two.")
        if len(flags) > MAX_SETTINGS or name.count(".") > MAX_DEPTH:
            raise UsageError(f"{source} has more than {MAX_SETTINGS} settings, or over {MAX_DEPTH} nested levels.")
        flags[name] = text
    return flags


def _flatten(tree: Mapping[str, object], prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in tree.items():
        name = f"{prefix}{key}"
        is_one_value = name.endswith(("_map", "_mapping", "kwargs"))  # The keys of such a mapping may contain dots.
        if isinstance(value, Mapping) and name.count(".") <= MAX_DEPTH and not is_one_value:
            yield from _flatten(value, f"{name}.")
        elif value is not None:
            yield name, _as_text(name, value)
        elif name == "tf32" or (name.startswith("policy.") and name != "policy.path"):
            yield name, "null"  # For these flags, null differs from leaving the flag out.


def _as_text(name: str, value: object) -> str:
    value = _jsonable(value)
    if isinstance(value, list) and name.endswith(".task"):
        return ",".join(map(str, value))
    if not isinstance(value, dict | list | bool):
        return str(value)
    pieces: list[str] = []
    try:
        for piece in json.JSONEncoder(default=_jsonable).iterencode(value):
            pieces.append(piece)
            if len(pieces) > 100 * MAX_SETTINGS:
                raise ValueError("too large")
    except (TypeError, ValueError) as error:
        raise UsageError(f"The value of the setting {name} cannot be converted to JSON: {error}") from None
    return "".join(pieces)


def _jsonable(value: object) -> object:
    """Convert a value from a Python caller, such as a tuple, a NumPy number or a path, to a JSON type."""
    if isinstance(value, dict | list | bool):
        return value
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, tuple | range):
        return list(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)
