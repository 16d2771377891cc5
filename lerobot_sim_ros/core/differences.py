"""Lists the differences between two JSON-like trees, for use in error messages."""

import json
from collections.abc import Mapping


def differences(old: object, new: object, sides: tuple[str, str], name: str = "") -> list[str]:
    """Return a line for each value that differs, such as "seed: the stored run has 1000, but this command has 5".

    `sides` are the words for the owners of the two trees, and `name` is the dotted path of the trees themselves.
    """
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        paths = {key: f"{name}.{key}" if name else str(key) for key in {**old, **new}}
        return [line for key, path in paths.items() for line in differences(old.get(key), new.get(key), sides, path)]
    before, now = json.dumps(old, sort_keys=True), json.dumps(new, sort_keys=True)
    if json.loads(before) == json.loads(now):
        return []
    return [f"{name}: {sides[0]} has {before}, but {sides[1]} has {now}"]
