"""Finds a benchmark's adapter, which is the class that holds all code specific to that benchmark's simulator.

Each module in this package has a dict `ADAPTERS` of adapter classes. A key is a pair of the simulator's `type` in
lerobot and a package name. For the type "gym", the package name is the part of the Gymnasium id before the slash. For
other types, it is empty.
"""

import importlib
import pkgutil
import re
from collections.abc import Mapping
from functools import cache

from ...core.settings import Json
from .generic import Adapter

_LARGEST_IMAGE_SIDE = 4096


def adapter_for(settings: Json) -> Adapter:
    """Return the `Adapter`, which holds the benchmark-specific code, for the simulator that `settings` select.

    `settings` are the keyword arguments of lerobot's SimSettings.
    """
    package = str(settings["kwargs"]["gym_id"]).partition("/")[0] if settings["type"] == "gym" else ""
    return _adapter_class(settings["type"], package)(settings)


def recording_defaults(env_type: str) -> Mapping[str, object]:
    """Return the default env flags for `record`, which keep recorded episodes distinct from those of `eval`."""
    return _adapter_class(env_type).recording_defaults


def _adapter_class(integration: str, gym_package: str = "") -> type[Adapter]:
    return _adapters().get((integration, gym_package), Adapter)


@cache
def _adapters() -> dict[tuple[str, str], type[Adapter]]:
    modules = [importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)]
    return {key: adapter for module in modules for key, adapter in getattr(module, "ADAPTERS", {}).items()}


def is_built_in(settings: Json) -> bool:
    """Return whether these simulator settings select a built-in benchmark, with images of a reasonable size.

    Such settings name no code to import, so they are safe to use even if they come from an untrusted file.
    """
    options = settings.get("kwargs") or {}
    gym_options = options.get("gym_kwargs") or {}
    sides = [value for name, value in gym_options.items() if name.endswith(("_height", "_width"))]
    if not all(isinstance(side, int) and side <= _LARGEST_IMAGE_SIDE for side in sides):
        return False
    if settings.get("type") != "gym":
        return _adapter_class(str(settings.get("type"))).built_in
    # An id must not contain a colon, because Gymnasium imports the module that is named before it.
    match = re.fullmatch(r"(\w+)/[\w-]+", str(options.get("gym_id")))
    return match is not None and _adapter_class("gym", match[1]).built_in
