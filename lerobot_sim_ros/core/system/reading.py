"""Reads YAML and JSON with limits on size and nesting. All text and files from users are read through this module."""

import json
import reprlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, override

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.composer import Composer
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from ..errors import UsageError
from ..settings import Json

MOST_YAML_BYTES = 100_000
MOST_JSON_BYTES = 256 * 2**20  # The limit for a file, or for one line of a journal.
DEEPEST = 32  # The most levels of nested lists and mappings in YAML.
MOST_VALUES = 200_000  # The most values in a YAML document, with every alias expanded.
_TAG = "tag:yaml.org,2002:"

# Says whether a value stays the string that was typed. The argument is the value's dotted path, with [] for a list.
type KeepsText = Callable[[str], bool]


class _ShallowComposer(Composer):
    """Rejects YAML that is nested too deeply as soon as it reaches the limit, without parsing the rest."""

    _level = 0

    @override
    def compose_node(self, parent: Any, index: Any) -> Any:
        self._level += 1
        _require_shallow(self._level)
        node = super().compose_node(parent, index)
        self._level -= 1
        return node


def parse_yaml(text: str | bytes, keeps_text: KeepsText = lambda _: False) -> Any:
    """Parse one YAML document, or raise a ValueError. Keys and dates stay strings, and a duplicate key is an error."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer = _ShallowComposer
    try:
        root = yaml.compose(text)
        if root is None:
            return None
        for count, (path, node) in enumerate(_walk(root, "", 1), start=1):
            if count > MOST_VALUES:
                raise ValueError(f"it holds more than {MOST_VALUES:,} values, counting each use of an alias")
            if isinstance(node, ScalarNode) and _stays_text(str(node.tag).removeprefix(_TAG), path, keeps_text):
                node.tag = f"{_TAG}str"
        return yaml.constructor.construct_document(root)
    except (YAMLError, TypeError, KeyError, AssertionError) as error:
        raise ValueError(str(error).split("To suppress")[0].replace('"<byte string>", ', "").strip()) from error


def _walk(node: Node, path: str | None, level: int) -> Iterator[tuple[str | None, Node]]:
    """Yield every YAML node with its dotted path, once for each alias that uses it. A mapping key has the path None."""
    _require_shallow(level)
    yield path, node
    if isinstance(node, SequenceNode):
        for item in node.value:
            yield from _walk(item, f"{path}[]", level + 1)
    elif isinstance(node, MappingNode):
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                raise ValueError(f"the key in line {key.start_mark.line + 1} is a list or a mapping, not a name")
            yield None, key
            yield from _walk(value, f"{path}.{key.value[:200]}" if path else key.value[:200], level + 1)


def _stays_text(kind: str, path: str | None, keeps_text: KeepsText) -> bool:
    if path is None:
        return kind != "merge"
    return kind == "timestamp" or (kind in ("int", "float", "bool") and keeps_text(path))


def _require_shallow(level: int) -> None:
    if level > DEEPEST:
        raise ValueError(f"it is nested more than {DEEPEST} levels deep")


def read_bytes(path: Path, most_bytes: int) -> bytes:
    """Read a file or a pipe, or raise a ValueError if it is larger than the limit."""
    with path.open("rb") as file:
        content = b"" if path.stat().st_size > most_bytes else _read_up_to(file, most_bytes + 1)
    if max(len(content), path.stat().st_size) > most_bytes:
        raise ValueError(f"it is too large: the limit is {most_bytes:,} bytes")
    return content


def _read_up_to(file: IO[bytes], count: int) -> bytes:
    """Read in pieces until the file ends or at least `count` bytes have been read.

    `file.read(count)` would allocate all `count` bytes, even for a small file.
    """
    content = bytearray()
    while len(content) < count and (piece := file.read(2**20)):
        content += piece
    return bytes(content)


def read_yaml(path: Path, most_bytes: int = MOST_YAML_BYTES, keeps_text: KeepsText = lambda _: False) -> Json:
    """Read a YAML or JSON file that holds a mapping, or raise a UsageError that names the file."""
    try:
        content = parse_yaml(read_bytes(path, most_bytes), keeps_text)
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read {path}: {error}") from error
    if not isinstance(content, dict):
        found = "nothing" if content is None else reprlib.Repr(maxlevel=2).repr(content)
        raise UsageError(f"{path} must hold 'key: value' lines, but holds {found}.")
    return content


@contextmanager
def errors_in(path: Path) -> Iterator[None]:
    """Add the file's path to any UsageError that is raised within the block."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from error


def read_checked(path: Path, check: Callable[[Json], object]) -> Json:
    """Read a YAML file and validate it with `check`. If `check` raises a UsageError, add the file's path to it."""
    content = read_yaml(path)
    with errors_in(path):
        check(content)
    return content


def parse_json(text: str | bytes) -> Any:
    """Parse JSON, or raise a ValueError."""
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def read_json(path: Path) -> Any:
    """Read a JSON file. Raise an OSError if it cannot be read, or a ValueError if it is malformed or too large."""
    return parse_json(read_bytes(path, MOST_JSON_BYTES))


def read_line(file: IO[bytes]) -> bytes:
    """Read one line of a JSON Lines file, including its newline.

    A result without a newline means that the writer was killed in mid-line, or that the line exceeds the size limit.
    """
    return file.readline(MOST_JSON_BYTES)
