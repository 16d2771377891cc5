"""Which of a step's MuJoCo drawings is which camera's, so that a step can draw some cameras and not others."""

from collections.abc import Collection, Mapping, Sequence

from ...core.episode.records import Image
from ...core.errors import RunError
from .calibration import Drawing


class CameraOrder:
    """Learnt from a whole step. A simulator whose drawings are not its images, one for one, always draws them all."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] | None = None

    def learn(self, images: Mapping[str, Image], drawings: Sequence[Drawing]) -> None:
        """From a step that drew everything, unless one has been seen."""
        if self._numbers is not None:
            return
        found = {key: [n for n, x in enumerate(drawings) if x.flips_to(image)] for key, image in images.items()}
        is_clear = len(drawings) == len(images) and all(len(numbers) == 1 for numbers in found.values())
        self._numbers = {key: numbers[0] for key, numbers in found.items()} if is_clear else {}

    def to_skip(self, only: Collection[str]) -> dict[str, int]:
        """The other cameras, with the numbers of their drawings."""
        return {key: number for key, number in (self._numbers or {}).items() if key not in only}


def require_drawn(images: Mapping[str, Image], drawings: Sequence[Drawing]) -> None:
    """After a step that skipped some. A frame that was not drawn must never be shown."""
    if wrong := [key for key, image in images.items() if not any(drawing.flips_to(image) for drawing in drawings)]:
        raise RunError(f"The simulator changed the order in which it draws its cameras, so {wrong[0]} was left out")
