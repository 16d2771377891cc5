"""How a field of a run's description says what it can change, and how that is read back."""

from dataclasses import Field, field, fields, is_dataclass
from enum import Enum, auto
from typing import Any

type Json = dict[str, Any]  # a tree of what JSON can hold


class Effect(Enum):
    """What a setting can change. That decides where it is stored, and what compares it."""

    SCORE = auto()  # stored under `settings`; a resume, `merge` and `compare` need it equal
    SIMULATOR = auto()  # changes a score too, but is stored and compared as the sim describes it
    AGENT = auto()  # changes a score too, but is stored and compared as part of the agent's identity
    FILES = auto()  # changes what is kept of an episode: stored under `settings`, and equal for a resume and `merge`
    NOTED = auto()  # changes no score, and is stored under `provenance`
    NONE = auto()  # changes no score, and is not stored


def setting(effect: Effect, default: object) -> Any:
    """A dataclass field with its effect. Its name is its key in stored files. A class as `default` is called."""
    if isinstance(default, type):
        return field(default_factory=default, metadata={"effect": effect})
    return field(default=default, metadata={"effect": effect})


def settings_with(part: Any, *effects: Effect) -> Json:
    """The values of a dataclass, and of those inside it, that have one of these effects, by field name."""
    found: Json = {}
    for item in fields(part):
        value = getattr(part, item.name)
        if effect_of(item) in effects:
            found[item.name] = value
        elif is_dataclass(value) and effect_of(item) is None:
            found |= settings_with(value, *effects)
    return found


def effect_of(item: Field[Any]) -> Effect | None:
    """None for a field that only groups others."""
    return item.metadata.get("effect")
