"""PushT: its packages and its rate."""

from typing import override

from ...core.records import Renderer
from .generic import Adapter


class PushT(Adapter):
    """pygame draws its frames, so none can be skipped."""

    packages = ("gym-pusht", "pymunk", "shapely")
    built_in = True
    shares_process = True

    @override
    def physics_hz(self) -> float:
        return 10.0

    @override
    def renderer(self) -> Renderer:
        return Renderer("pygame")


ADAPTERS = {("gym", "gym_pusht"): PushT}
