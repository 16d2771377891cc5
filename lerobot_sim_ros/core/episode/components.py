"""Defines the roles (joint, gripper, other) and units that a benchmark can declare for state and action components."""

import math
from collections.abc import Collection, Mapping

from ..errors import UsageError, require_known
from ..settings import Json

JOINT_SUFFIX = ".pos"
JOINT, GRIPPER, OTHER = "joint", "gripper", "other"
ROLES = (JOINT, GRIPPER, OTHER)
# The equivalent of one metre or one radian in each unit. A joint's full travel is assumed to be half a turn.
UNIT_SCALES = {
    "radians": 1.0,
    "degrees": 180 / math.pi,
    "metres": 1.0,
    "millimetres": 1000.0,
    "fraction": 1 / math.pi,  # From 0 to 1.
    "percent": 100 / math.pi,  # From 0 to 100.
    "range": 200 / math.pi,  # From -100 to 100.
}


def role_by_name(name: str) -> str:
    """Guess from its name whether a state or action component is a joint, a gripper or something else."""
    if "gripper" in name:
        return GRIPPER
    return JOINT if name.endswith(JOINT_SUFFIX) else OTHER


def checked_components(declared: object, names: Collection[str]) -> dict[str, Json]:
    """Return an env's `metadata["components"]` as plain data, or raise a UsageError that names the mistake."""
    if not (isinstance(declared, Mapping) and all(isinstance(entry, Mapping) for entry in declared.values())):
        raise UsageError('The env\'s metadata["components"] must look like {"jaw.pos": {"role": "gripper"}}.')
    require_known('name in the env\'s metadata["components"]:', declared, names)
    choices = {"role": ROLES, "unit": tuple(UNIT_SCALES)}
    for name, entry in declared.items():
        require_known(f"key of the component {name}:", entry, choices)
        for key, value in entry.items():
            require_known(f"{key} of the component {name}:", [value], choices[key])
    return {name: dict(entry) for name, entry in declared.items()}
