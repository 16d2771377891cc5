"""PushT needs nothing but its packages named."""

from .generic import Adapter


class PushT(Adapter):
    packages = ("gym-pusht", "pymunk", "shapely")
