"""Parses a command line into the command's typed request, so that later code reads fields and not flag names."""

import shlex
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ...core.errors import UsageError, unknown
from ...core.system.privacy import shell_variable
from .config_file import read_config_file
from .values import boolean


@dataclass(frozen=True)
class Flag:
    """Describes one command-line flag, and names the field of the command's request that receives its value."""

    name: str  # A name that ends in ".*" stands for a group of flags, which lerobot's config classes check.
    to: str  # The dotted path of the request's field. It is empty if the value is not kept.
    help: str
    parse: Callable[[str], object] = str
    default: str = ""  # This is written as a user would type it. If it is empty, the field's own default applies.
    nullable: bool = False  # If set, "null" sets the field to None. Otherwise "null" selects the default.


@dataclass(frozen=True)
class Command[Request]:
    """Describes one subcommand of the program: its flags, its help text and the function that runs it."""

    name: str
    summary: str
    function: str  # MODULE:FUNCTION in cli/handlers. It takes a CommandLine and returns an exit code.
    request: Callable[[], Request]  # This makes a request with every field at its default.
    flags: Sequence[Flag] = ()
    operands: str = ""  # The names of the positional arguments, for the help text.
    activity: str = ""  # This text is printed at once, because the imports that follow can take many seconds.
    without_effect: Mapping[str, str] = field(default_factory=dict)  # Ignored lerobot flags, each with a note.
    refused: Mapping[str, str] = field(default_factory=dict)  # Unsupported lerobot flags, each with an alternative.

    def announce(self) -> None:
        """Print a first line such as "Preparing the evaluation" to standard error, if the command has one."""
        if self.activity:
            print(self.activity, file=sys.stderr, flush=True)


@dataclass(frozen=True)
class CommandLine[Request]:
    """Holds a parsed and validated command line."""

    command: Command[Request]
    request: Request
    operands: list[str]
    given: dict[str, str]  # The text of each flag that was given, on the command line or in a config file.

    def repeated(self, changes: Mapping[str, str], secrets: Collection[str] = ()) -> str:
        """Return this command line as text to paste into a shell, with `changes` applied to its flags.

        Each flag in `secrets` gets a shell variable in place of its value.
        """
        words = [
            f"--{name}=" + shell_variable(name.upper().replace(".", "_"), "set it as before")
            if name in secrets
            else shlex.quote(f"--{name}={text}")
            for name, text in {**self.given, **changes}.items()
        ]
        return " ".join([shlex.join(["lerobot-sim-ros", self.command.name, *self.operands]), *words])


def parse[Request](command: Command[Request], words: Sequence[str]) -> CommandLine[Request]:
    """Parse the command-line arguments that follow the command's name."""
    return parse_given(command, *_split(command, words))


def parse_given[Request](command: Command[Request], given: dict[str, str], operands: list[str]) -> CommandLine[Request]:
    """Build the command's request from `given`, which maps each flag's name to its text. Refuse unknown flags."""
    given = _without_unsupported(command, _with_config_file(given))
    groups = tuple(flag.name.removesuffix("*") for flag in command.flags if flag.name.endswith("*"))
    names = [flag.name for flag in command.flags]
    if wrong := [name for name in given if name not in names and not name.startswith(groups)]:
        raise unknown("flag", f"--{wrong[0]}", (f"--{name}" for name in names))
    request = command.request()
    for flag in command.flags:
        text = given.get(flag.name, "null")
        if flag.name.endswith("*"):
            prefix = flag.name.removesuffix("*")
            group = {name.removeprefix(prefix): given[name] for name in given if name.startswith(prefix)}
            request = with_field(request, flag.to, group)
        elif text != "null":
            request = with_field(request, flag.to, _parse_value(flag, text))
        elif flag.nullable and flag.name in given:
            request = with_field(request, flag.to, None)
        elif flag.default:
            request = with_field(request, flag.to, _parse_value(flag, flag.default))
    return CommandLine(command, request, operands, given)


def with_field[T](record: T, path: str, value: object) -> T:
    """Return a copy of nested frozen dataclasses in which the field at a dotted path has a new value.

    If the path is empty, return `record` unchanged.
    """
    if not path:
        return record
    name, _, rest = path.partition(".")
    changed: Any = with_field(getattr(record, name), rest, value) if rest else value
    return replace(record, **{name: changed})  # type: ignore[type-var]


def _parse_value(flag: Flag, text: str) -> object:
    try:
        return flag.parse(text)
    except ValueError as error:
        raise UsageError(f"--{flag.name}={text} is not {error}.") from None


def _with_config_file(given: dict[str, str]) -> dict[str, str]:
    if "config_path" not in given:
        return given
    from_file = read_config_file(Path(given["config_path"]))
    return {name: text for name, text in (from_file | given).items() if name != "config_path"}


def _without_unsupported(command: Command[Any], given: dict[str, str]) -> dict[str, str]:
    for name, text in given.items():
        if name in command.without_effect:
            print(f"note: --{name} has no effect here. {command.without_effect[name]}", file=sys.stderr)
        elif name in command.refused and text.lower() not in ("false", "null"):
            raise UsageError(f"--{name} is not supported. {command.refused[name]}")
    return {name: text for name, text in given.items() if name not in {*command.without_effect, *command.refused}}


def _split(command: Command[Any], words: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    switches = {flag.name for flag in command.flags if flag.parse is boolean}
    given: dict[str, str] = {}
    operands: list[str] = []
    rest = list(words)
    while rest:
        word = rest.pop(0)
        if not word.startswith("--"):
            if not command.operands:
                raise UsageError(f"Unexpected argument {word!r}. Flags look like --name=value.")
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
