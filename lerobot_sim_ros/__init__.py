"""Puts LeRobot's simulation benchmarks on ROS 2.

docs/python.md describes the Python API, which is imported on first use.
"""

import importlib
from pkgutil import extend_path
from typing import TYPE_CHECKING

# When run from a checkout, this folder hides the installed copy, which has the generated `msg` and `srv` packages.
__path__ = extend_path(__path__, __name__)
__version__ = "0.3.0"
__all__ = [
    "Comparison",
    "EpisodeKey",
    "EpisodeResult",
    "ReplayResult",
    "Results",
    "RunError",
    "UsageError",
    "UserAgent",
    "compare",
    "evaluate",
    "load_results",
    "record",
    "replay",
]

if TYPE_CHECKING:
    from .api.public import (
        Comparison,
        EpisodeKey,
        EpisodeResult,
        ReplayResult,
        Results,
        RunError,
        UsageError,
        UserAgent,
        compare,
        evaluate,
        load_results,
        record,
        replay,
    )
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.api.public"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
