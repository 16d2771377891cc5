"""From a command line to the command's typed request. Nothing after this looks a flag up by its name."""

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
    """One flag of a command, and the field of its request that the value goes to."""

    name: str  # one that ends in ".*" stands for a group, which lerobot's config classes check
    to: str  # the field's dotted path; empty if the value is not kept
    help: str
    parse: Callable[[str], object] = str
    default: str = ""  # as a user would type it; empty: the field's own
    nullable: bool = False  # null is a value of its own; otherwise it asks for the default


@dataclass(frozen=True)
class Command[Request]:
    """One command of the program."""

    name: str
    summary: str
    function: str  # MODULE:FUNCTION in this package, from a CommandLine to an exit code
    request: Callable[[], Request]  # with every field at its default
    flags: Sequence[Flag] = ()
    operands: str = ""  # what the words without a flag are, for the help
    activity: str = ""  # printed at once, since the imports that follow can take many seconds
    without_effect: Mapping[str, str] = field(default_factory=dict)  # lerobot's flag -> what to know instead
    refused: Mapping[str, str] = field(default_factory=dict)  # lerobot's flag -> why

    def announce(self) -> None:
        """Say what is about to happen."""
        if self.activity:
            print(self.activity, file=sys.stderr, flush=True)


@dataclass(frozen=True)
class CommandLine[Request]:
    """A command whose flags are known to be good."""

    command: Command[Request]
    request: Request
    operands: list[str]
    given: dict[str, str]  # the flags' text, with a config file's

    def repeated(self, changes: Mapping[str, str], secrets: Collection[str] = ()) -> str:
        """Return the command for a shell, with some flags changed, and a variable for each of the `secrets`."""
        words = [
            f"--{name}=" + shell_variable(name.upper().replace(".", "_"), "set it as before")
            if name in secrets
            else shlex.quote(f"--{name}={text}")
            for name, text in {**self.given, **changes}.items()
        ]
        return " ".join([shlex.join(["lerobot-sim-ros", self.command.name, *self.operands]), *words])


def parse[Request](command: Command[Request], words: Sequence[str]) -> CommandLine[Request]:
    """`words` follow the command's name."""
    return parse_given(command, *_split(command, words))


def parse_given[Request](command: Command[Request], given: dict[str, str], operands: list[str]) -> CommandLine[Request]:
    """`given` maps each flag's name to its text."""
    given = _without_lerobots_own(command, _with_config_file(given))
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
            request = with_field(request, flag.to, _value(flag, text))
        elif flag.nullable and flag.name in given:
            request = with_field(request, flag.to, None)
        elif flag.default:
            request = with_field(request, flag.to, _value(flag, flag.default))
    return CommandLine(command, request, operands, given)


def with_field[T](record: T, path: str, value: object) -> T:
    """A copy of nested frozen dataclasses with the field at a dotted path changed. With no path, no change."""
    if not path:
        return record
    name, _, rest = path.partition(".")
    changed: Any = with_field(getattr(record, name), rest, value) if rest else value
    return replace(record, **{name: changed})  # type: ignore[type-var]


def _value(flag: Flag, text: str) -> object:
    try:
        return flag.parse(text)
    except ValueError as error:
        raise UsageError(f"--{flag.name}={text} is not {error}.") from None


def _with_config_file(given: dict[str, str]) -> dict[str, str]:
    if "config_path" not in given:
        return given
    from_file = read_config_file(Path(given["config_path"]))
    return {name: text for name, text in (from_file | given).items() if name != "config_path"}


def _without_lerobots_own(command: Command[Any], given: dict[str, str]) -> dict[str, str]:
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
