"""Parses conditions, which are controlled changes to the simulated world, such as `camera:2` or `light:1+mass:3`.

Each part of a condition names a factor, which is what changes, and a level from 1 to 3, which is how much.
"""

from collections.abc import Collection, Iterable

from .errors import UsageError, require_known

NOMINAL, ALL = "nominal", "all"
LEVELS = (1, 2, 3)
VISUAL = ("camera", "light", "colour")
PHYSICAL = ("friction", "mass", "push")
FACTORS = (*VISUAL, *PHYSICAL, "image_noise", "state_noise", "action_noise")

_NEEDS = {
    "camera": "a local MuJoCo simulator with a camera that is fixed to the world",
    "light": "a local MuJoCo simulator with a camera",
    "colour": "a local MuJoCo simulator with a camera, and a table, floor or wall",
    **dict.fromkeys(PHYSICAL, "a local MuJoCo simulator with objects (bodies whose joints no actuator drives)"),
    "image_noise": "a camera",
    "state_noise": "an observation.state",
}


def levels_of(condition: str) -> dict[str, int]:
    """Parse a condition such as `light:2+camera:1` into the level of each factor: {"camera": 1, "light": 2}.

    The result is empty for `nominal` and for the empty string. A malformed condition raises a UsageError.
    """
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
            raise UsageError(f"The condition {condition!r} names {factor} twice. Give each factor only one level.")
        levels[factor] = int(level)
    return {factor: levels[factor] for factor in FACTORS if factor in levels}


def has_component_noise(condition: str) -> bool:
    """Return whether a condition such as `state_noise:2` adds noise to the state or to the action."""
    return bool(levels_of(condition).keys() & {"state_noise", "action_noise"})


def canonical_condition(condition: str) -> str:
    """Return the standard spelling of a condition, which is a change to the world such as `light:2+camera:1`.

    Episode keys store this spelling. For `nominal`, the unchanged world, it is "".
    """
    return "+".join(f"{factor}:{level}" for factor, level in levels_of(condition).items())


def expanded(conditions: Iterable[str], factors: Collection[str]) -> list[str]:
    """Expand `all` in a list of conditions (changes to the world, such as `light:2`), and remove duplicates.

    `all` becomes `nominal`, the unchanged world, and each of the `factors` at each strength: `light:1`, `light:2` and
    so on. Each condition keeps the spelling in which the user first typed it.
    """
    every = [NOMINAL, *(f"{factor}:{level}" for factor in factors for level in LEVELS)]
    typed: dict[str, str] = {}
    for entry in conditions:
        for condition in every if entry == ALL else [entry]:
            typed.setdefault(canonical_condition(condition), condition)
    return list(typed.values())


def require_factors(benchmark: str, wanted: Iterable[str], offered: Collection[str]) -> None:
    """Raise a UsageError if a wanted condition factor, such as `mass`, is not among those that the benchmark offers."""
    if lacking := [factor for factor in wanted if factor not in offered]:
        raise UsageError(
            f"{benchmark} has no factor '{lacking[0]}' for --sim.conditions, because that factor needs "
            f"{_NEEDS[lacking[0]]}. Choose from: {', '.join(offered)}."
        )
