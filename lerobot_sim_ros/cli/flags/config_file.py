"""A config file's content, or the Python API's mapping, as the text of flags."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from ...core.errors import UsageError

MOST_SETTINGS = 1000
DEEPEST = 8
LISTS_OF_NAMES = ("task[]", "tags[]", "path[]")


def read_config_file(path: Path) -> dict[str, str]:
    """Read the flags that a `--config_path` file stands for."""
    from ...core.system.reading import read_yaml  # `--help` must not wait for the YAML library

    return as_flags(read_yaml(path, keeps_text=_keeps_text), path)


def _keeps_text(path: str) -> bool:
    """A value becomes its flag's text as it was typed, so that a name such as 007 or 1.10 is not read as a number.

    Where lerobot reads the text as YAML again, values keep their types: in lists, keyword arguments and `policy.*`.
    """
    if path.endswith("[]"):
        return path.endswith(LISTS_OF_NAMES)
    return "kwargs." not in path and (path == "policy.path" or not path.startswith("policy."))


def as_flags(settings: Mapping[str, object], source: object) -> dict[str, str]:
    """Nested and dotted keys may be mixed. `source` names the settings in an error."""
    flags: dict[str, str] = {}
    for name, text in _flatten(settings, ""):
        if name in flags:
            raise UsageError(f"{source} gives {name[:60]} twice.")
        if len(flags) > MOST_SETTINGS or name.count(".") > DEEPEST:
            raise UsageError(f"{source} has more than {MOST_SETTINGS} settings, or nests them over {DEEPEST} deep.")
        flags[name] = text
    return flags


def _flatten(tree: Mapping[str, object], prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in tree.items():
        name = f"{prefix}{key}"
        is_data = name.endswith(("_map", "_mapping", "kwargs"))  # such a mapping is one value, whose keys may hold dots
        if isinstance(value, Mapping) and name.count(".") <= DEEPEST and not is_data:
            yield from _flatten(value, f"{name}.")
        elif value is not None:
            yield name, _as_text(name, value)
        elif name == "tf32" or (name.startswith("policy.") and name != "policy.path"):
            yield name, "null"  # for these, that is not the same as leaving them out


def _as_text(name: str, value: object) -> str:
    value = _plain(value)
    if isinstance(value, list) and name.endswith(".task"):
        return ",".join(map(str, value))
    if not isinstance(value, dict | list | bool):
        return str(value)
    pieces: list[str] = []
    try:
        for piece in json.JSONEncoder(default=_plain).iterencode(value):
            pieces.append(piece)
            if len(pieces) > 100 * MOST_SETTINGS:
                raise ValueError("too large")
    except (TypeError, ValueError) as error:
        raise UsageError(f"The setting {name} cannot be used: {error}") from None
    return "".join(pieces)


def _plain(value: object) -> object:
    """As JSON has it: Python callers pass tuples, ranges, NumPy's numbers and paths."""
    if isinstance(value, dict | list | bool):
        return value
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, tuple | range):
        return list(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)
