"""A command line and its `--config_path` file, as plain data."""

import json
import math
import re
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import UsageError, unknown

MOST_SETTINGS = 1000  # in a config file, whose aliases could otherwise expand without end


@dataclass(frozen=True)
class Flag:
    name: str  # one that ends in ".*" stands for a group, which lerobot's config classes check
    help: str
    parse: Callable[[str], Any] = str
    default: Any = None
    nullable: bool = False  # null is a value of its own; otherwise it asks for the default


@dataclass(frozen=True)
class Command:
    name: str
    summary: str
    function: str  # MODULE:FUNCTION in this package
    flags: Sequence[Flag] = ()
    operands: str = ""  # what the words without a flag are, for the help
    without_effect: Mapping[str, str] = field(default_factory=dict)  # lerobot's flag -> what to know instead
    refused: Mapping[str, str] = field(default_factory=dict)  # lerobot's flag -> why


@dataclass(frozen=True)
class Flags:
    command: Command
    given: dict[str, str]
    values: dict[str, Any]
    operands: list[str]

    def __getitem__(self, name: str) -> Any:
        return self.values[name]

    def group(self, prefix: str) -> dict[str, str]:
        """The `--PREFIX.*` flags, without the prefix."""
        return {
            name.removeprefix(f"{prefix}."): text for name, text in self.given.items() if name.startswith(f"{prefix}.")
        }

    def command_line(self, **changes: str) -> str:
        words = [f"--{name}={text}" for name, text in {**self.given, **changes}.items()]
        return shlex.join(["lerobot-sim-ros", self.command.name, *self.operands, *words])


def parse(command: Command, words: Sequence[str]) -> Flags:
    given, operands = _split(command, words)
    if "config_path" in given:
        given = {**_read_config(Path(given.pop("config_path"))), **given}
    known = {flag.name: flag for flag in command.flags}
    groups = tuple(name.removesuffix("*") for name in known if name.endswith("*"))
    values = {name: flag.default for name, flag in known.items()}
    for name, text in list(given.items()):
        if name in command.without_effect:
            print(f"note: --{name} has no effect here. {command.without_effect[name]}", file=sys.stderr)
            del given[name]
        elif name in command.refused:
            if text.lower() not in ("false", "null"):
                raise UsageError(f"--{name} is not supported. {command.refused[name]}")
            del given[name]
        elif name in known and text == "null":
            values[name] = None if known[name].nullable else known[name].default
        elif name in known:
            try:
                values[name] = known[name].parse(text)
            except ValueError as error:
                raise UsageError(f"--{name}={text} is not {error}.") from None
        elif not name.startswith(groups):
            raise unknown("flag", f"--{name}", (f"--{choice}" for choice in known))
    return Flags(command, given, values, operands)


def _split(command: Command, words: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    switches = {flag.name for flag in command.flags if flag.parse is boolean}
    given: dict[str, str] = {}
    operands: list[str] = []
    rest = list(words)
    while rest:
        word = rest.pop(0)
        if not word.startswith("--"):
            if not command.operands:
                raise UsageError(f"Unexpected {word!r}. Flags look like --name=value.")
            operands.append(word)
            continue
        name, equals, text = word[2:].partition("=")
        if not equals:
            if name in switches and not (rest and rest[0].lower() in ("true", "false")):
                text = "true"
            elif rest and not rest[0].startswith("--"):
                text = rest.pop(0)
            else:
                raise UsageError(f"{word} needs a value: {word}=…")
        given[name] = text
    return given, operands


def _read_config(path: Path) -> dict[str, str]:
    from ..files import read_yaml

    settings: dict[str, str] = {}
    for name, text in _flatten(read_yaml(path), ""):
        if name in settings or len(settings) > MOST_SETTINGS or name.count(".") > 8:
            raise UsageError(f"{path} gives {name[:60]} twice, or has more than {MOST_SETTINGS} settings.")
        settings[name] = text
    return settings


def _flatten(tree: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in tree.items():
        name = f"{prefix}{key}"
        # These mappings are values. Their keys are data, and may hold dots.
        if isinstance(value, dict) and name.count(".") <= 8 and not name.endswith(("_map", "_mapping", "kwargs")):
            yield from _flatten(value, f"{name}.")
        elif value is not None:
            yield name, _as_text(name, value)
        elif name == "tf32" or (name.startswith("policy.") and name != "policy.path"):
            yield name, "null"  # for these, that is not the same as leaving them out


def _as_text(name: str, value: Any) -> str:
    if isinstance(value, list) and name.endswith(".task"):
        return ",".join(map(str, value))
    if not isinstance(value, (dict, list, bool)):
        return str(value)
    pieces: list[str] = []
    try:
        for piece in json.JSONEncoder(default=str).iterencode(value):
            pieces.append(piece)
            if len(pieces) > 100 * MOST_SETTINGS:
                raise ValueError("too large")
    except (TypeError, ValueError) as error:
        raise UsageError(f"The setting {name} cannot be used: {error}") from None
    return "".join(pieces)


def boolean(text: str) -> bool:
    if text.lower() not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError("true or false")
    return text.lower() in ("true", "yes", "on", "1")


def number(kind: type, low: float, high: float = math.inf) -> Callable[[str], Any]:
    def parse_number(text: str) -> Any:
        try:
            if low <= (value := kind(text)) <= high and math.isfinite(value):
                return value
        except (ValueError, OverflowError):
            pass
        limits = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:,.0f}"
        raise ValueError(f"a {'whole ' if kind is int else ''}number {limits}")

    return parse_number


def choice(*choices: str) -> Callable[[str], str]:
    def parse_choice(text: str) -> str:
        if text not in choices:
            raise ValueError(f"one of: {', '.join(choices)}")
        return text

    return parse_choice


def listed(item: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    """`a,b` or `[a, b]`, without repeats."""
    return lambda text: list(dict.fromkeys(item(part.strip(" '\"")) for part in text.strip("[]").split(",")))


def text_map(text: str) -> dict[str, str]:
    from ruamel.yaml import YAML, YAMLError

    try:
        content = YAML(typ="safe", pure=True).load(text)
    except YAMLError:
        content = None
    if not isinstance(content, dict) or not all(isinstance(x, str) for pair in content.items() for x in pair):
        raise ValueError('a mapping such as {"observation.image": "observation.images.top"}')
    return content


def shard(text: str) -> list[int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or int(match[1]) >= int(match[2]):
        raise ValueError("I/N, with I from 0 to N - 1")
    return [int(match[1]), int(match[2])]


def namespace(text: str) -> str:
    if not re.fullmatch(r"(/?[A-Za-z]\w*)(/[A-Za-z]\w*)*", text, re.ASCII) or len(text) > 60:
        raise ValueError("a ROS namespace of at most 60 characters, such as /sim or /cell_2/sim")
    return "/" + text.lstrip("/")


def path(text: str) -> str:
    if not text:
        raise ValueError("a path")
    return str(Path(text).expanduser().absolute())
