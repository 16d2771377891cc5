"""The names of a sim's frames. They carry its namespace, so that they cannot be taken for a real robot's."""

from ..convert import optical_frame

WORLD = "world"


class Frames:
    """With no namespace, the names are plain. They are for a sim that has neither `/tf` nor a robot profile."""

    def __init__(self, namespace: str = "") -> None:
        self._prefix = f"{namespace.strip('/')}/" if namespace else ""
        self.world = self.body(WORLD)

    def body(self, name: str) -> str:
        """Of a rigid body of the scene."""
        return self._prefix + name

    def camera(self, key: str) -> str:
        """The optical frame of the camera under a LeRobot key."""
        return self._prefix + optical_frame(key)
