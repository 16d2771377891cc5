"""Parsers for a flag's text. Each raises a ValueError that completes "… is not"."""

import math
import re
from collections.abc import Callable
from pathlib import Path

from ...core.conditions import ALL, levels_of
from ...core.inference import MEASURED
from ...core.settings import Json


def boolean(text: str) -> bool:
    """Any of YAML's words for one."""
    if text.lower() not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError("true or false")
    return text.lower() in ("true", "yes", "on", "1")


def number[T: (int, float)](kind: type[T], low: float, high: float = math.inf) -> Callable[[str], T]:
    """A finite number within these limits, both included."""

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
    """One of these words."""

    def parse_choice(text: str) -> str:
        if text not in choices:
            raise ValueError(f"one of: {', '.join(choices)}")
        return text

    return parse_choice


def either(false: str, true: str) -> Callable[[str], bool]:
    """One of two words, as whether it is the second."""
    return lambda text: choice(false, true)(text) == true


def listed[T](item: Callable[[str], T]) -> Callable[[str], tuple[T, ...]]:
    """`a,b` or `[a, b]`, without repeats."""

    def parse_list(text: str) -> tuple[T, ...]:
        parts = _parsed(text) if text.startswith("[") else None
        if not (parts and isinstance(parts, list) and all(isinstance(part, str) for part in parts)):
            parts = [part.strip(" '\"") for part in text.strip("[]").split(",")]
        return tuple(dict.fromkeys(map(item, parts)))

    return parse_list


def _parsed(text: str) -> object:
    """Parse a flag as YAML whose values all stay text. Return None if it is not YAML."""
    from ...core.system.reading import parse_yaml

    try:
        return parse_yaml(text, keeps_text=lambda _: True)
    except ValueError:
        return None


def condition(text: str) -> str:
    """`nominal`, or FACTOR:LEVEL with further ones after a +. A wrong one raises a UsageError."""
    if not text:
        raise ValueError("a condition such as nominal, camera:1 or light:2+image_noise:1")
    levels_of(text)
    return text


def conditions(text: str) -> tuple[str, ...]:
    """A list of them, in which `all` stands for every one of a single factor."""
    return listed(lambda word: word if word == ALL else condition(word))(text)


def or_measured(milliseconds: Callable[[str], float]) -> Callable[[str], float]:
    """A latency, or the word `measured`."""

    def parse_latency(text: str) -> float:
        try:
            return MEASURED if text == "measured" else milliseconds(text)
        except ValueError as error:
            raise ValueError(f"{error}, or measured") from None

    return parse_latency


def only[T](item: Callable[[str], T]) -> Callable[[str], tuple[T]]:
    """One value, for a field that takes a list."""

    def parse_one(text: str) -> tuple[T]:
        if "," in text:
            raise ValueError("one value. Only eval takes a list")
        return (item(text),)

    return parse_one


def text_map(text: str) -> dict[str, str]:
    """A JSON or YAML mapping from text to text."""
    content = _parsed(text)
    if not isinstance(content, dict) or not all(isinstance(x, str) for pair in content.items() for x in pair):
        raise ValueError('a mapping such as {"observation.image": "observation.images.top"}')
    return content


def shard(text: str) -> tuple[int, int]:
    """`I/N`."""
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or int(match[1]) >= int(match[2]):
        raise ValueError("I/N, with I from 0 to N - 1")
    return int(match[1]), int(match[2])


def namespace(text: str) -> str:
    """An absolute ROS namespace."""
    if not re.fullmatch(r"(/?[A-Za-z]\w*)(/[A-Za-z]\w*)*", text, re.ASCII) or len(text) > 60:
        raise ValueError("a ROS namespace of at most 60 characters, such as /sim or /cell_2/sim")
    return "/" + text.lstrip("/")


def path(text: str) -> str:
    """An absolute path."""
    if not text:
        raise ValueError("a path")
    return str(Path(text).expanduser().absolute())


def shell_command(text: str) -> str:
    """Anything but blanks."""
    if not text.strip():
        raise ValueError("a command")
    return text


def robot_profile(text: str) -> Json:
    """The content of a file, or of a shipped profile. A wrong one raises a UsageError."""
    from ...robot.profile import read_profile

    return read_profile(text)
