"""A node's config dataclass as ROS parameters. Nested ones get dotted names; what ROS has no type for is JSON."""

import io
import json
from collections.abc import Callable
from dataclasses import MISSING, fields, is_dataclass
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from ..errors import UsageError

type Value = bool | int | float | str
_NATIVE = (bool, int, float, str)


def to_parameters(config: Any, prefix: str = "") -> dict[str, Value]:
    parameters: dict[str, Value] = {}
    for item in fields(config):
        name, value = prefix + item.name, getattr(config, item.name)
        if is_dataclass(item.type):
            parameters |= to_parameters(value, f"{name}.")
        else:
            parameters[name] = item.type(value) if item.type in _NATIVE else json.dumps(value)
    return parameters


def as_yaml(value: Value) -> str:
    """Text is always quoted. ROS's parser would take 48213e17, 0x1F, nan or off for something else."""
    if not isinstance(value, str):
        return json.dumps(value)
    if value.encode(errors="replace").decode() != value:
        raise UsageError(f"A ROS parameter must be valid Unicode, but {value!r} is not. Rename it.")
    text, yaml = io.StringIO(), YAML()
    yaml.width = 1 << 30
    yaml.dump(DoubleQuotedScalarString(value), text)
    return text.getvalue().strip()


def from_parameters[T](config_class: type[T], declare: Callable[[str], Value | None], prefix: str = "") -> T:
    """`declare` declares one parameter and returns its value, or None if it was not given."""
    values: dict[str, Any] = {}
    for item in fields(config_class):  # type: ignore[arg-type]
        name, kind = prefix + item.name, item.type
        if isinstance(kind, type) and is_dataclass(kind):
            values[item.name] = from_parameters(kind, declare, f"{name}.")
        elif (value := declare(name)) is not None:
            values[item.name] = _typed(name, value, kind)
        elif item.default is MISSING and item.default_factory is MISSING:
            raise UsageError(f"The parameter {name} is required. `--print_plan=true` writes a node's parameter file.")
    return config_class(**values)


def _typed(name: str, value: Value, kind: Any) -> Any:
    if kind not in _NATIVE:
        try:
            return json.loads(value) if isinstance(value, str) else value
        except ValueError as error:
            raise UsageError(f"The parameter {name} must be JSON: {error}") from error
    if type(value) is not kind and (type(value), kind) != (int, float):
        raise UsageError(f"The parameter {name} must be a {kind.__name__}, not {value!r}.")
    return kind(value)
