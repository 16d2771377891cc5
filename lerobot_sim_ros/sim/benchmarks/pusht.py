"""PushT: its packages and its rate."""

from .generic import Adapter


class PushT(Adapter):
    packages = ("gym-pusht", "pymunk", "shapely")

    def physics_hz(self) -> float:
        return 10.0
