"""One small module for each benchmark that needs one. Only these know a simulator by name."""

import re
from collections.abc import Mapping
from typing import Any

from .aloha import Aloha
from .generic import Adapter
from .libero import Libero, LiberoFamily
from .metaworld import MetaWorld
from .pusht import PushT

_BY_INTEGRATION = {"metaworld": MetaWorld, "libero": Libero}
_NOT_BUILT_IN = {"libero_plus": LiberoFamily, "robocerebra": LiberoFamily}
_BY_GYM_PACKAGE = {"gym_pusht": PushT, "gym_aloha": Aloha}
_LARGEST_IMAGE_SIDE = 4096


def adapter_for(settings: Mapping[str, Any]) -> Adapter:
    if settings["type"] == "gym":
        package = str(settings["kwargs"]["gym_id"]).partition("/")[0]
        return _BY_GYM_PACKAGE.get(package, Adapter)(settings)
    return _adapter_class(settings["type"])(settings)


def recording_defaults(env_type: str) -> Mapping[str, Any]:
    return _adapter_class(env_type).recording_defaults


def _adapter_class(integration: str) -> type[Adapter]:
    return {**_BY_INTEGRATION, **_NOT_BUILT_IN}.get(integration, Adapter)


def is_built_in(settings: Mapping[str, Any]) -> bool:
    """Whether settings from a file can be built without importing or running anything that they name."""
    options = settings.get("kwargs") or {}
    gym_options = options.get("gym_kwargs") or {}
    sides = [value for name, value in gym_options.items() if name.endswith(("_height", "_width"))]
    if not all(isinstance(side, int) and side <= _LARGEST_IMAGE_SIDE for side in sides):
        return False
    if settings.get("type") != "gym":
        return settings.get("type") in _BY_INTEGRATION
    # Gymnasium imports whatever stands before a colon in an id.
    match = re.fullmatch(r"(\w+)/[\w-]+", str(options.get("gym_id")))
    return match is not None and match[1] in _BY_GYM_PACKAGE
