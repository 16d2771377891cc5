"""A preset: in what form a policy server takes observations. docs/policy-servers.md has its keys."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from itertools import islice
from pathlib import Path
from typing import Any, Self

from ...core.errors import UsageError, require_known
from ...core.settings import Json
from ...core.system.files import shipped
from ...core.system.reading import read_checked

NONE = "none"
TASK = "task"  # as a source: the instruction
MOST_INPUTS, MOST_DEPTH, MOST_PIXELS_A_SIDE = 100, 4, 4096
INPUT_KEYS = ("from", "size", "layout", "dtype", "if", "keep_rotation")


@dataclass(frozen=True)
class Input:
    """One value of a request."""

    path: tuple[str, ...]  # its key, after those of the maps around it
    source: str  # a LeRobot key, or TASK
    size: tuple[int, int] | None = None  # height and width, after scaling and padding
    layout: str = "hwc"
    dtype: str = ""  # empty: the sim's
    only_if: str = ""  # the server's parameter that asks for it
    keep_rotation: bool | str = True  # or the server's parameter that decides; else it is at most half a turn


@dataclass(frozen=True)
class Gripper:
    """The benchmark's value is offset + scale x the server's. With `snap`, it then is -1 if below 0, and else 1."""

    scale: float = 1.0
    offset: float = 0.0
    snap: bool = False


@dataclass(frozen=True)
class Preset:
    """With no `inputs`, LeRobot's keys go as they are."""

    inputs: tuple[Input, ...] = ()
    gripper: Gripper = Gripper()
    replan_steps: int | None = None
    control_mode: str = ""
    env: dict[str, str] = field(default_factory=dict)
    action_spec: dict[str, str] = field(default_factory=dict)
    refused_params: tuple[str, ...] = ()

    @classmethod
    def parse(cls, content: Json) -> Self:
        """Raises a UsageError that names the wrong key."""
        require_known("key", content, [item.name for item in fields(cls)])
        inputs = tuple(islice(_inputs(content["inputs"], ()), MOST_INPUTS + 1)) if "inputs" in content else ()
        if len(inputs) > MOST_INPUTS:
            raise UsageError(f"A preset has {MOST_INPUTS} inputs at most.")
        gripper = _mapping(content.get("gripper", {}), "gripper")
        require_known("key of gripper:", gripper, [item.name for item in fields(Gripper)])
        scale, offset = (_number(gripper.get(name, x), f"gripper.{name}") for name, x in (("scale", 1), ("offset", 0)))
        refused = _typed(content.get("refused_params", []), list, "refused_params", "a list")
        return cls(
            inputs,
            Gripper(scale, offset, _typed(gripper.get("snap", False), bool, "gripper.snap", "true or false")),
            _count(content["replan_steps"], 1_000_000, "replan_steps") if "replan_steps" in content else None,
            _text(content.get("control_mode", ""), "control_mode"),
            {name: _flag(x, f"env.{name}") for name, x in _mapping(content.get("env", {}), "env").items()},
            {name: _text(x, name) for name, x in _mapping(content.get("action_spec", {}), "action_spec").items()},
            tuple(_text(name, "each of refused_params") for name in refused),
        )

    @property
    def digest(self) -> str:
        """Of what it does to requests and actions. The order of inputs is part of that."""
        described = [[*vars(part).values()] for part in (*self.inputs, self.gripper)]
        return hashlib.sha256(repr(described).encode()).hexdigest()[:16]

    @property
    def switches(self) -> set[str]:
        """The `observation_params` with which a server decides what it is sent."""
        named = (name for each in self.inputs for name in (each.only_if, each.keep_rotation))
        return {name for name in named if name and isinstance(name, str)}


def find_preset(given: str, server_type: str, env_type: str) -> tuple[str, Json]:
    """The name and content of the one that `--policy_server.preset` means, or else of the benchmark's."""
    ours = {path.stem: path for path in sorted(shipped("config/policy_servers").glob("*.yaml"))}
    name = given or f"{server_type}_{env_type}"
    if name == NONE or not (given or name in ours):
        return NONE, {}
    path = Path(given).expanduser()
    if not path.is_file():
        if name not in ours:
            raise UsageError(f"--policy_server.preset={given} is no file, nor one of: {', '.join([NONE, *ours])}")
        path = ours[name]
    content = read_checked(path, Preset.parse)
    return name if path == ours.get(name) else path.name, content


def _inputs(entry: object, path: tuple[str, ...]) -> Iterator[Input]:
    where = ".".join(["inputs", *path])
    if path and isinstance(entry, str):
        yield Input(path, entry)
        return
    entries = _mapping(entry, where)
    if path and "from" in entries:
        yield _input(entries, path, where)
    elif path and (options := entries.keys() & INPUT_KEYS):
        raise UsageError(f"{where} has {min(options)}, but no 'from'.")
    elif not entries or len(path) == MOST_DEPTH:
        raise UsageError(f"{where} must hold inputs, in maps at most {MOST_DEPTH} deep.")
    else:
        for name, inner in entries.items():
            yield from _inputs(inner, (*path, name))


def _input(options: Json, path: tuple[str, ...], where: str) -> Input:
    require_known(f"key of {where}:", options, INPUT_KEYS)
    size = None
    if "size" in options:
        sides = _typed(options["size"], list, f"{where}.size", "[height, width]")
        if len(sides) != 2:
            raise UsageError(f"{where}.size must be [height, width].")
        size = (
            _count(sides[0], MOST_PIXELS_A_SIDE, f"{where}.size"),
            _count(sides[1], MOST_PIXELS_A_SIDE, f"{where}.size"),
        )
    source, layout, dtype, only_if = (
        _text(options.get(name, default), f"{where}.{name}")
        for name, default in (("from", ""), ("layout", "hwc"), ("dtype", ""), ("if", ""))
    )
    require_known(f"{where}.layout", [layout], ("hwc", "chw"))
    require_known(f"{where}.dtype", filter(None, [dtype]), ("float32", "float64"))
    keep = _typed(options.get("keep_rotation", True), bool | str, f"{where}.keep_rotation", "true, false or a name")
    return Input(path, source, size, layout, dtype, only_if, keep)


def _typed(value: object, kind: Any, where: str, wanted: str) -> Any:
    if not isinstance(value, kind):
        raise UsageError(f"{where} must be {wanted}.")
    return value


def _text(value: object, where: str) -> str:
    return str(_typed(value, str, where, "text"))


def _flag(value: object, where: str) -> str:
    return str(_typed(value, str | int | float, where, "text, a number, true or false"))


def _mapping(value: object, where: str) -> Json:
    mapping = _typed(value, dict, where, "'key: value' lines")
    return {_text(name, f"Each key of {where}"): inner for name, inner in mapping.items()}


def _number(value: object, where: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1e9:
        raise UsageError(f"{where} must be a number.")
    return float(value)


def _count(value: object, most: int, where: str) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not 1 <= value <= most:
        raise UsageError(f"{where} must be whole, from 1 to {most:,}.")
    return value
