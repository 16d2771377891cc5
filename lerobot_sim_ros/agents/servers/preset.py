"""A preset: in what form a policy server takes observations. docs/policy-servers.md has its keys."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from ...core.errors import UsageError
from ...core.settings import Json
from ...core.system.files import shipped
from ...core.system.reading import read_checked
from ...core.validation import Convert, Expect, Flag, Number, Section, Text, validated

NONE = "none"
TASK = "task"  # as a source: the instruction
MOST_INPUTS, MOST_DEPTH, MOST_PIXELS_A_SIDE = 100, 4, 4096
INPUT_KEYS = ("from", "size", "layout", "dtype", "if", "keep_rotation")

Side = Annotated[int, Expect("", strict=True, ge=1, le=MOST_PIXELS_A_SIDE)]
Size = Annotated[tuple[Side, Side], Expect(f"[height, width], each a whole number from 1 to {MOST_PIXELS_A_SIDE:,}")]
Steps = Annotated[int, Expect("a whole number from 1 to 1,000,000", strict=True, ge=1, le=1_000_000)]
EnvFlag = Annotated[
    Any, Expect("text, a number, true or false", lambda x: isinstance(x, str | int | float)), Convert(str, after=True)
]


@dataclass(frozen=True)
class Input(Section):
    """One value of a request."""

    path: tuple[str, ...] = field(
        default=(), kw_only=True, metadata={"key": None}
    )  # its key, after those of the maps around it
    source: Text = field(metadata={"key": "from"})  # a LeRobot key, or TASK
    size: Size | None = None  # height and width, after scaling and padding
    layout: Literal["hwc", "chw"] = "hwc"
    dtype: Annotated[str, Expect("float32 or float64", {"", "float32", "float64"}.__contains__)] = (
        ""  # empty: the sim's
    )
    only_if: Text = field(default="", metadata={"key": "if"})  # the server's parameter that asks for it
    # Whether a rotation is sent as it is, or the name of the server's parameter that decides that. If it is not kept,
    # it is reduced to at most half a turn.
    keep_rotation: Annotated[Flag | Text, Expect("true, false or a name")] = True


@dataclass(frozen=True)
class Gripper(Section):
    """The benchmark's value is offset + scale x the server's. With `snap`, it then is -1 if below 0, and else 1."""

    scale: Number = 1.0
    offset: Number = 0.0
    snap: Flag = False


@dataclass(frozen=True)
class Preset(Section):
    """With no `inputs`, LeRobot's keys go as they are."""

    inputs: tuple[Input, ...] = ()
    gripper: Gripper = Gripper()
    replan_steps: Steps | None = None
    control_mode: Text = ""
    env: dict[Text, EnvFlag] = field(default_factory=dict)
    action_spec: dict[Text, Text] = field(default_factory=dict)
    refused_params: tuple[Text, ...] = ()

    @classmethod
    def parse(cls, content: Json) -> Self:
        """Raises a UsageError that names the wrong key."""
        preset: Self = validated(cls, content | {"inputs": None})
        inputs = tuple(islice(_inputs(content["inputs"], ()), MOST_INPUTS + 1)) if "inputs" in content else ()
        if len(inputs) > MOST_INPUTS:
            raise UsageError(f"A preset has {MOST_INPUTS} inputs at most.")
        return replace(preset, inputs=inputs)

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
        yield Input(entry, path=path)
        return
    entries = validated(dict[Text, Any], entry, where)
    if path and "from" in entries:
        yield replace(validated(Input, entries, where), path=path)
    elif path and (options := entries.keys() & INPUT_KEYS):
        raise UsageError(f"{where} has {min(options)}, but no 'from'.")
    elif not entries or len(path) == MOST_DEPTH:
        raise UsageError(f"{where} must hold inputs, in maps at most {MOST_DEPTH} deep.")
    else:
        for name, inner in entries.items():
            yield from _inputs(inner, (*path, name))
