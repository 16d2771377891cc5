"""Parses presets, which are YAML files that describe a policy server's request format and action conventions.

docs/policy-servers.md lists the options of a preset.
"""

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
TASK = "task"  # As an input's source, this name stands for the instruction.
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
    """Describes one value in a policy server's request: which observation it comes from, and how it is converted."""

    # The value's name in the request, preceded by the names of the maps that contain it.
    path: tuple[str, ...] = field(default=(), kw_only=True, metadata={"key": None})
    source: Text = field(metadata={"key": "from"})  # A LeRobot feature name, or TASK.
    size: Size | None = None  # The height and width after scaling and padding.
    layout: Literal["hwc", "chw"] = "hwc"
    # If empty, the sim's dtype is kept.
    dtype: Annotated[str, Expect("float32 or float64", {"", "float32", "float64"}.__contains__)] = ""
    # If set, the value is sent only if the server asks for this parameter.
    only_if: Text = field(default="", metadata={"key": "if"})
    # This says whether a rotation is sent unchanged, or names the server's parameter that decides it. If the rotation
    # is not kept, it is converted to the equivalent rotation of at most half a turn.
    keep_rotation: Annotated[Flag | Text, Expect("true, false or a name")] = True


@dataclass(frozen=True)
class Gripper(Section):
    """Describes how to convert a server's gripper command to the benchmark's, as `offset + scale * value`.

    With `snap`, the result then becomes -1 if it is below 0, and 1 otherwise.
    """

    scale: Number = 1.0
    offset: Number = 0.0
    snap: Flag = False


@dataclass(frozen=True)
class Preset(Section):
    """Describes the request format that a policy server expects, and what the server's actions mean.

    Without `inputs`, observations are sent unchanged under LeRobot's feature names.
    """

    inputs: tuple[Input, ...] = ()
    gripper: Gripper = Gripper()
    replan_steps: Steps | None = None
    control_mode: Text = ""
    env: dict[Text, EnvFlag] = field(default_factory=dict)
    action_spec: dict[Text, Text] = field(default_factory=dict)
    refused_params: tuple[Text, ...] = ()

    @classmethod
    def parse(cls, content: Json) -> Self:
        """Build a `Preset` from the content of its YAML file. Raise a UsageError that names any invalid option."""
        preset: Self = validated(cls, {key: value for key, value in content.items() if key != "inputs"})
        inputs = tuple(islice(_inputs(content["inputs"], ()), MOST_INPUTS + 1)) if "inputs" in content else ()
        if len(inputs) > MOST_INPUTS:
            raise UsageError(f"A preset may have {MOST_INPUTS} inputs at most, but this one has more.")
        return replace(preset, inputs=inputs)

    @property
    def digest(self) -> str:
        """Return a hash of the rules that convert requests and actions. Reordering the inputs changes the hash."""
        described = [[*vars(part).values()] for part in (*self.inputs, self.gripper)]
        return hashlib.sha256(repr(described).encode()).hexdigest()[:16]

    @property
    def switches(self) -> set[str]:
        """Return the names of the options with which a vla-eval server can change what is sent to it.

        The server sets these options in its `observation_params`.
        """
        named = (name for each in self.inputs for name in (each.only_if, each.keep_rotation))
        return {name for name in named if name and isinstance(name, str)}


def find_preset(given: str, server_type: str, env_type: str) -> tuple[str, Json]:
    """Return the name and content of the YAML file (the preset) that describes a policy server's request format.

    `given` is the value of `--policy_server.preset`. If it is empty, use this package's preset for the server type and
    benchmark. If there is no such preset, the content is empty.
    """
    ours = {path.stem: path for path in sorted(shipped("config/policy_servers").glob("*.yaml"))}
    name = given or f"{server_type}_{env_type}"
    if name == NONE or not (given or name in ours):
        return NONE, {}
    path = Path(given).expanduser()
    if not path.is_file():
        if name not in ours:
            raise UsageError(f"--policy_server.preset={given} is not a file, nor one of: {', '.join([NONE, *ours])}")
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
        raise UsageError(f"{where} has {min(options)}, but no 'from' that names the observation to send.")
    elif not entries or len(path) == MOST_DEPTH:
        raise UsageError(f"{where} must contain at least one input, nested at most {MOST_DEPTH} maps deep.")
    else:
        for name, inner in entries.items():
            yield from _inputs(inner, (*path, name))
