"""Builds the text of `--help`. docs/commands.md contains this module's output."""

import textwrap
from operator import attrgetter
from typing import Any

from .commands import COMMANDS
from .parsing import Command, Flag


def program_help() -> str:
    """Return the program's help text, which has one line for each command."""
    lines = [f"  {name:<9}{command.summary}" for name, command in COMMANDS.items()]
    return "\n".join(
        ["usage: lerobot-sim-ros COMMAND [--flag=value …]", "", *lines, "", "COMMAND --help lists its flags."]
    )


def command_help(command: Command[Any]) -> str:
    """Return a command's help text, which lists each flag with its default."""
    usage = " ".join(filter(None, ["usage: lerobot-sim-ros", command.name, command.operands, "[--flag=value …]"]))
    lines = [usage, "", command.summary, ""]
    width = max(len(f"  --{flag.name}  ") for flag in command.flags)
    for flag in command.flags:
        default = flag.default or _field_default(command, flag)
        text = f"{flag.help} (default: {default})" if default else flag.help
        name = f"  --{flag.name}".ljust(width)
        lines.append(textwrap.fill(text, 110, initial_indent=name, subsequent_indent=" " * width))
    return "\n".join(lines)


def _field_default(command: Command[Any], flag: Flag) -> str:
    value = attrgetter(flag.to)(command.request()) if flag.to else None
    if isinstance(value, float):
        return f"{value:g}"
    return str(value).lower() if isinstance(value, int | str) else ""
