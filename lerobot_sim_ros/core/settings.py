"""Lets each setting of a run declare what it affects, such as the score, and collects the settings by that effect."""

from dataclasses import Field, field, fields, is_dataclass
from enum import Enum, auto
from typing import Any

type Json = dict[str, Any]  # A JSON object.


class Effect(Enum):
    """Says what a setting of a run affects, which decides where the setting is stored and when it is compared."""

    # Changes the score. It is stored under `settings`, and must match for a resume, `merge` and `compare`.
    SCORE = auto()
    SIMULATOR = auto()  # Changes the score, but is stored and compared as part of the sim's description.
    AGENT = auto()  # Changes the score, but is stored and compared as part of the agent's identity.
    # Changes what is saved of an episode. It is stored under `settings`, and must match for a resume and `merge`.
    FILES = auto()
    NOTED = auto()  # Does not change the score, and is stored under `provenance`.
    NONE = auto()  # Does not change the score, and is not stored.


def setting(effect: Effect, default: object) -> Any:
    """Declare a dataclass field as a run setting that has this effect. A class as `default` is used as a factory.

    The field's name is also its name in stored files.
    """
    if isinstance(default, type):
        return field(default_factory=default, metadata={"effect": effect})
    return field(default=default, metadata={"effect": effect})


def settings_with(part: Any, *effects: Effect) -> Json:
    """Collect the values of the fields of the dataclass `part` that declare one of these `effects`, by field name.

    An effect says what a setting influences, such as the score. Nested dataclasses are searched too.
    """
    found: Json = {}
    for item in fields(part):
        value = getattr(part, item.name)
        if effect_of(item) in effects:
            found[item.name] = value
        elif is_dataclass(value) and effect_of(item) is None:
            found |= settings_with(value, *effects)
    return found


def effect_of(item: Field[Any]) -> Effect | None:
    """Return the effect that a dataclass field declares, or None if the field only groups other settings."""
    return item.metadata.get("effect")
