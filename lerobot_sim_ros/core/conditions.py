"""The conditions that an episode can run under: their factors, their levels and their spelling."""

from collections.abc import Collection, Iterable

from .errors import UsageError, require_known

NOMINAL, ALL = "nominal", "all"
LEVELS = (1, 2, 3)
VISUAL = ("camera", "light", "colour")
PHYSICAL = ("friction", "mass", "push")
NOISES = ("image_noise", "state_noise", "action_noise")
FACTORS = (*VISUAL, *PHYSICAL, *NOISES)

_NEEDS = {
    "camera": "a local MuJoCo simulator that draws with a camera fixed to the world",
    "light": "a local MuJoCo simulator with a camera",
    "colour": "a local MuJoCo simulator with a camera, and a table, floor or wall",
    **dict.fromkeys(PHYSICAL, "a local MuJoCo simulator with objects: bodies on joints that no actuator drives"),
    "image_noise": "a camera",
    "state_noise": "an observation.state",
}


def levels_of(condition: str) -> dict[str, int]:
    """`light:2+camera:1` is {"camera": 1, "light": 2}. `nominal` and the empty text have no factor."""
    if condition in ("", NOMINAL):
        return {}
    if condition.startswith("{"):
        raise UsageError(f"The condition {condition} must be written without a space after its colon, as in camera:2.")
    levels: dict[str, int] = {}
    for part in condition.split("+"):
        factor, _, level = (word.strip() for word in part.partition(":"))
        require_known("factor", [factor], FACTORS)
        if level not in map(str, LEVELS):
            raise UsageError(f"The condition {condition!r} needs a level from 1 to 3, as in {factor}:2.")
        if factor in levels:
            raise UsageError(f"The condition {condition!r} names {factor} twice.")
        levels[factor] = int(level)
    return {factor: levels[factor] for factor in FACTORS if factor in levels}


def has_component_noise(condition: str) -> bool:
    """Return whether the condition adds noise to states or actions, which depends on their roles and units."""
    return bool(levels_of(condition).keys() & {"state_noise", "action_noise"})


def as_in_key(condition: str) -> str:
    """One spelling for each condition. That of `nominal` is empty."""
    return "+".join(f"{factor}:{level}" for factor, level in levels_of(condition).items())


def expanded(conditions: Iterable[str], factors: Collection[str]) -> list[str]:
    """As typed, with `all` spelt out for a benchmark that has these factors, and each condition once."""
    every = [NOMINAL, *(f"{factor}:{level}" for factor in factors for level in LEVELS)]
    typed: dict[str, str] = {}
    for entry in conditions:
        for condition in every if entry == ALL else [entry]:
            typed.setdefault(as_in_key(condition), condition)
    return list(typed.values())


def require_factors(benchmark: str, wanted: Iterable[str], offered: Collection[str]) -> None:
    """Refuse the first factor that the benchmark lacks."""
    if lacking := [factor for factor in wanted if factor not in offered]:
        raise UsageError(
            f"{benchmark} has no factor '{lacking[0]}', which needs {_NEEDS[lacking[0]]}. It has: {', '.join(offered)}."
        )
