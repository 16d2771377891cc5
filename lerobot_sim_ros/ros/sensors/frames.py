"""Names a sim's TF frames. The names include its namespace, so that they cannot be mistaken for a real robot's."""

from ..convert import optical_frame

WORLD = "world"


class Frames:
    """Names a sim's TF frames, with its namespace as a prefix.

    A sim that has neither `/tf` nor a robot profile passes no namespace, and gets names without a prefix.
    """

    def __init__(self, namespace: str = "") -> None:
        self._prefix = f"{namespace.strip('/')}/" if namespace else ""
        self.world = self.body(WORLD)

    def body(self, name: str) -> str:
        """Return the frame id of a rigid body in the scene."""
        return self._prefix + name

    def camera(self, feature: str) -> str:
        """Return the id of a camera's optical frame, given its feature name, such as `observation.images.top`."""
        return self._prefix + optical_frame(feature)
