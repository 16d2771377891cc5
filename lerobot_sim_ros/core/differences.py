"""Compare two JSON-like trees, for error messages."""

import json
from collections.abc import Mapping


def differences(old: object, new: object, name: str = "") -> list[str]:
    """A line for each value that differs between two JSON-like trees."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        return [
            line
            for key in {**old, **new}
            for line in differences(old.get(key), new.get(key), f"{name}.{key}" if name else str(key))
        ]
    before, now = json.dumps(old, sort_keys=True), json.dumps(new, sort_keys=True)
    return [] if json.loads(before) == json.loads(now) else [f"{name}: {before} against {now}"]
