"""Provides parsers for the text of a flag.

A parser raises a ValueError that says what it expected, worded to complete the sentence "--flag=text is not …".
"""

import math
import re
from collections.abc import Callable
from pathlib import Path

from ...core.conditions import ALL, levels_of
from ...core.inference import MEASURED
from ...core.settings import Json


def boolean(text: str) -> bool:
    """Parse true, yes, on or 1 as True, and false, no, off or 0 as False."""
    if text.lower() not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError("true or false")
    return text.lower() in ("true", "yes", "on", "1")


def number[T: (int, float)](kind: type[T], low: float, high: float = math.inf) -> Callable[[str], T]:
    """Return a parser for a finite number from `low` to `high`, inclusive."""

    def parse_number(text: str) -> T:
        try:
            if low <= (value := kind(text)) <= high and math.isfinite(value):
                return value
        except (ValueError, OverflowError):
            pass
        limits = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:,.0f}"
        raise ValueError(f"a {'whole ' if kind is int else ''}number {limits}")

    return parse_number


def choice(*choices: str) -> Callable[[str], str]:
    """Return a parser that accepts only the given words."""

    def parse_choice(text: str) -> str:
        if text not in choices:
            raise ValueError(f"one of: {', '.join(choices)}")
        return text

    return parse_choice


def either(false: str, true: str) -> Callable[[str], bool]:
    """Return a parser that maps the first word to False and the second word to True."""
    return lambda text: choice(false, true)(text) == true


def listed[T](item: Callable[[str], T]) -> Callable[[str], tuple[T, ...]]:
    """Return a parser for a list written as `a,b` or `[a, b]`. It parses each entry with `item` and drops repeats."""

    def parse_list(text: str) -> tuple[T, ...]:
        parts = _parse_yaml(text) if text.startswith("[") else None
        if not (parts and isinstance(parts, list) and all(isinstance(part, str) for part in parts)):
            parts = [part.strip(" '\"") for part in text.strip("[]").split(",")]
        return tuple(dict.fromkeys(map(item, parts)))

    return parse_list


def _parse_yaml(text: str) -> object:
    """Parse a flag's text as YAML, keeping every scalar as a string. Return None if the text is not YAML."""
    from ...core.system.reading import parse_yaml

    try:
        return parse_yaml(text, keeps_text=lambda _: True)
    except ValueError:
        return None


def condition(text: str) -> str:
    """Validate the name of a perturbation of the simulated world, such as `camera:1` or `light:2+image_noise:1`.

    Each NAME:LEVEL pair says what is changed and how strongly. `nominal` means no change.
    """
    if not text:
        raise ValueError("a condition such as nominal, camera:1 or light:2+image_noise:1")
    levels_of(text)
    return text


def conditions(text: str) -> tuple[str, ...]:
    """Parse a list of perturbations of the simulated world, such as `nominal,camera:1`.

    The word `all` stands for `nominal` and for every single perturbation at every strength.
    """
    return listed(lambda word: word if word == ALL else condition(word))(text)


def or_measured(milliseconds: Callable[[str], float]) -> Callable[[str], float]:
    """Return a parser that accepts a latency in milliseconds or the word `measured`."""

    def parse_latency(text: str) -> float:
        try:
            return MEASURED if text == "measured" else milliseconds(text)
        except ValueError as error:
            raise ValueError(f"{error}, or measured") from None

    return parse_latency


def only[T](item: Callable[[str], T]) -> Callable[[str], tuple[T]]:
    """Return a parser that accepts a single value and wraps it in a tuple, for a field that holds a list."""

    def parse_one(text: str) -> tuple[T]:
        if "," in text:
            raise ValueError("a single value. Only `eval` takes a list")
        return (item(text),)

    return parse_one


def text_map(text: str) -> dict[str, str]:
    """Parse a JSON or YAML mapping from strings to strings."""
    content = _parse_yaml(text)
    if not isinstance(content, dict) or not all(isinstance(x, str) for pair in content.items() for x in pair):
        raise ValueError('a mapping such as {"observation.image": "observation.images.top"}')
    return content


def shard(text: str) -> tuple[int, int]:
    """Parse `I/N`, which selects part I of an evaluation that is split into N parts."""
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or int(match[1]) >= int(match[2]):
        raise ValueError("I/N, with I from 0 to N - 1")
    return int(match[1]), int(match[2])


def namespace(text: str) -> str:
    """Validate a ROS namespace, and return it with a leading slash."""
    if not re.fullmatch(r"(/?[A-Za-z]\w*)(/[A-Za-z]\w*)*", text, re.ASCII) or len(text) > 60:
        raise ValueError("a ROS namespace of at most 60 characters, such as /sim or /cell_2/sim")
    return "/" + text.lstrip("/")


def path(text: str) -> str:
    """Return a non-empty path as an absolute path, with `~` expanded."""
    if not text:
        raise ValueError("a path")
    return str(Path(text).expanduser().absolute())


def shell_command(text: str) -> str:
    """Return a shell command unchanged, and refuse a blank one."""
    if not text.strip():
        raise ValueError("a shell command")
    return text


def robot_profile(text: str) -> Json:
    """Read a robot profile, given as a file path or a built-in profile's name. Raise a UsageError if it is invalid."""
    from ...robot.profile import read_profile

    return read_profile(text)
