"""Converts a node's config dataclass to ROS parameters and back. Values that ROS has no type for become JSON.

Each field, however deeply nested, becomes a parameter named by its dotted path. So a new field of `RunSpec` reaches the
nodes without further code. A config class can define `NAMES`, which gives shorter names to single fields or to nested
dataclasses.
"""

import io
import json
from collections.abc import Callable, Mapping
from dataclasses import MISSING, Field, fields, is_dataclass
from typing import Any, get_origin

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from ..core.errors import UsageError

type Value = bool | int | float | str
_NATIVE = (bool, int, float, str)


def to_parameters(config: Any) -> dict[str, Value]:
    """Convert a config dataclass to ROS parameters.

    A parameter whose name starts with `run.` is left out if it has its default value.
    """
    names, parameters = getattr(config, "NAMES", {}), {}

    def add(part: Any, defaults: object, prefix: str) -> None:
        for item in fields(part):
            name, value = _name(prefix + item.name, names), getattr(part, item.name)
            default = getattr(defaults, item.name, _default(item))
            if is_dataclass(item.type):
                add(value, default, f"{prefix}{item.name}.")
            elif not name.startswith("run.") or value != default:
                parameters[name] = _encoded(value, item.type)

    add(config, MISSING, "")
    return parameters


def from_parameters[T](config_class: type[T], declare: Callable[[str], Value | None]) -> T:
    """Build a config dataclass from ROS parameters.

    `declare` declares one parameter and returns its value, or None if it was not given.
    """
    names = getattr(config_class, "NAMES", {})

    def read(part_class: Any, defaults: object, prefix: str) -> Any:
        values = {}
        for item in fields(part_class):
            name, default = _name(prefix + item.name, names), getattr(defaults, item.name, _default(item))
            if is_dataclass(item.type):
                values[item.name] = read(item.type, default, f"{prefix}{item.name}.")
            elif (value := declare(name)) is not None:
                values[item.name] = _decoded(name, value, item.type)
            elif default is MISSING:
                raise missing_parameter(name)
            else:
                values[item.name] = default
        return part_class(**values)

    return read(config_class, MISSING, "")


def missing_parameter(name: str) -> UsageError:
    """Return the error to raise when a node was started by hand without a required ROS parameter."""
    return UsageError(f"The parameter {name} is required. `--print_plan=true` writes a node's parameter file.")


def as_yaml(value: Value) -> str:
    """Format a ROS parameter value as YAML.

    Strings are always quoted, because ROS would parse 48213e17, 0x1F, nan or off as a number or a boolean.
    """
    if not isinstance(value, str):
        return json.dumps(value)
    if value.encode(errors="replace").decode() != value:
        raise UsageError(f"A ROS parameter must be valid Unicode, but {value!r} is not. Rename it.")
    text, yaml = io.StringIO(), YAML()
    yaml.width = 1 << 30
    yaml.dump(DoubleQuotedScalarString(value), text)
    return text.getvalue().strip()


def _name(path: str, names: Mapping[str, str]) -> str:
    if path in names:
        return names[path]
    group, _, leaf = path.rpartition(".")
    return f"{names[group]}.{leaf}" if group in names else path


def _default(item: Field[Any]) -> object:
    return item.default if item.default_factory is MISSING else item.default_factory()


def _encoded(value: Any, kind: Any) -> Value:
    if kind in _NATIVE:
        return kind(value)
    if kind == tuple[float, ...] and len(value) == 1:
        return float(value[0])
    return value if isinstance(value, int | float) else json.dumps(value)


def _decoded(name: str, value: Value, kind: Any) -> object:
    if kind in _NATIVE:
        if type(value) is not kind and (type(value), kind) != (int, float):
            raise UsageError(f"The parameter {name} must have the type {kind.__name__}, but it is {value!r}.")
        return kind(value)
    try:
        content: Any = json.loads(value) if isinstance(value, str) else value
    except ValueError as error:
        raise UsageError(f"The parameter {name} must be JSON: {error}") from error
    if get_origin(kind) is tuple:
        return (float(content),) if isinstance(content, int | float) else tuple(content)
    return content
