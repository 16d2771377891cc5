"""Validates the content of a user's YAML file with pydantic, and reports mistakes in terms of that file.

The types here are plain annotations. pydantic is imported only when a file is validated, so that `--help` and a sim
without a robot profile start without it.
"""

import reprlib
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Annotated, Any, ClassVar

from .errors import UsageError, unknown

LARGEST_NUMBER = 1e9


class Expect:
    """Adds pydantic constraints to a type annotation. A value that breaks them gets the error "… must be <wanted>"."""

    ERROR_TYPE = "expected"

    def __init__(self, wanted: str, check: Callable[[Any], object] = lambda _: True, **constraints: Any) -> None:
        self._wanted, self._check, self._constraints = wanted, check, constraints

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from annotated_types import Predicate
        from pydantic import Field
        from pydantic_core import core_schema

        checked = Annotated[source, Field(**self._constraints), Predicate(lambda value: bool(self._check(value)))]
        schema = handler.generate_schema(checked)
        return core_schema.custom_error_schema(schema, self.ERROR_TYPE, custom_error_message=self._wanted)


class _ExpectNumber(Expect):
    ERROR_TYPE = "expected_number"


class Convert:
    """Annotates a type with a function that pydantic applies to the value, before validation or after it."""

    def __init__(self, function: Callable[[Any], Any], after: bool = False) -> None:
        self._function, self._after = function, after

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema as schemas

        wrap = schemas.no_info_after_validator_function if self._after else schemas.no_info_before_validator_function
        return wrap(self._function, handler(source))


class _UnknownKey(ValueError):
    """Reports an unknown key in a YAML mapping. The arguments are that key and the list of valid keys."""


class _EmptyKey(ValueError):
    """Reports a key in a YAML mapping that has no value. The argument is that key."""


class Section:
    """Serves as the base class of a dataclass that is read from a YAML mapping.

    A field's YAML key is its name, unless the field's metadata gives a different `key`. If that `key` is None, the
    file cannot set the field.
    """

    EMPTY_IS_ABSENT: ClassVar[bool] = False  # A key without a value gets its default, instead of being refused.

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        names = {item.metadata.get("key", item.name): item.name for item in fields(source)}
        names.pop(None, None)

        def arguments(content: object) -> object:
            if not isinstance(content, dict):
                return content
            if wrong := [key for key in content if key not in names]:
                raise _UnknownKey(wrong[0], list(names))
            if not cls.EMPTY_IS_ABSENT and (empty := [key for key, value in content.items() if value is None]):
                raise _EmptyKey(empty[0])
            return {names[key]: value for key, value in content.items() if value is not None}

        return Convert(arguments).__get_pydantic_core_schema__(source, handler)


def number(wanted: str, check: Callable[[float], bool] = lambda _: True) -> Expect:
    """Return the type annotation for a finite number that passes `check`. Booleans do not count as numbers."""
    return _ExpectNumber(wanted, lambda value: abs(value) < LARGEST_NUMBER and check(value), strict=True)


Number = Annotated[float, number("a number")]
NotNegative = Annotated[float, number("a number that is not negative", lambda value: value >= 0)]
Flag = Annotated[bool, Expect("true or false", strict=True)]
Text = Annotated[str, Expect("text", strict=True)]


def validated(kind: Any, content: object, where: str = "") -> Any:
    """Convert parsed YAML to the type `kind`, or raise a UsageError that describes the first mistake.

    `where` is the dotted path of the content in its file. It is empty for the whole file.
    """
    from pydantic import ValidationError

    try:
        return _adapter(kind).validate_python(content)
    except ValidationError as errors:
        error = errors.errors()[0]
    keys = {item.name: item.metadata.get("key") for item in fields(kind)} if is_dataclass(kind) else {}
    parts = [keys.get(part) or part[:60] for part in error["loc"] if isinstance(part, str) and part != "[key]"]
    place, context = ".".join(filter(None, [where, *parts])), error.get("ctx", {})
    if isinstance(cause := context.get("error"), _UnknownKey):
        raise unknown(f"key in {place}:" if place else "key", *cause.args)
    if isinstance(cause, _EmptyKey):
        raise UsageError(f"{'.'.join(filter(None, [place, *cause.args]))} needs a value.")
    is_number = error["type"] == _ExpectNumber.ERROR_TYPE
    if error["type"] == "literal_error":
        wanted = context["expected"].replace("'", "")
    elif error["type"] == "too_long":
        wanted = f"at most {context['max_length']} entries long"
    else:
        wanted = (
            error["msg"] if is_number or error["type"] == Expect.ERROR_TYPE else _CONTAINERS.get(error["type"], "valid")
        )
    subject, given = place, error["input"]
    if "[key]" in error["loc"]:
        subject = f"A key in {place}"
    elif error["loc"] and isinstance(error["loc"][-1], int):
        subject = f"Each entry of {place}"
    if is_number and isinstance(given, str):
        wanted += ", without quotes"
    elif is_number and isinstance(given, int | float) and abs(given) >= LARGEST_NUMBER:
        wanted = f"a number whose magnitude is below {LARGEST_NUMBER:,.0f}"
    shown = "empty" if given is None else reprlib.Repr(maxlevel=2).repr(given)
    raise UsageError(f"{subject} must be {wanted}, not {shown}.")


_CONTAINERS = {"dict_type": "'key: value' lines", "dataclass_type": "'key: value' lines", "tuple_type": "a list"}


@cache
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)
