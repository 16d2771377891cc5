"""Learns the order in which a MuJoCo env renders its cameras, so that a step can skip those that nobody needs."""

from collections.abc import Collection, Mapping, Sequence

from ...core.episode.records import Image
from ...core.errors import RunError
from .calibration import RawFrame


class CameraOrder:
    """Maps each camera to its position in the sequence of frames that MuJoCo renders in one step.

    If the rendered frames do not match the observation's images one to one, no camera is ever skipped.
    """

    def __init__(self) -> None:
        self._numbers: dict[str, int] | None = None

    def learn(self, images: Mapping[str, Image], raw_frames: Sequence[RawFrame]) -> None:
        """Learn the order of the cameras from a step that rendered all of them. Only the first call has an effect."""
        if self._numbers is not None:
            return
        found = {name: [n for n, raw in enumerate(raw_frames) if raw.flips_to(image)] for name, image in images.items()}
        is_one_to_one = len(raw_frames) == len(images) and all(len(numbers) == 1 for numbers in found.values())
        self._numbers = {name: numbers[0] for name, numbers in found.items()} if is_one_to_one else {}

    def to_skip(self, only: Collection[str]) -> dict[str, int]:
        """Return the cameras that are not in `only`, each with its position in the order of rendering."""
        return {name: number for name, number in (self._numbers or {}).items() if name not in only}


def require_rendered(images: Mapping[str, Image], raw_frames: Sequence[RawFrame]) -> None:
    """Raise a RunError unless each image was really rendered. Call this after a step that skipped some cameras."""
    if wrong := [name for name, image in images.items() if not any(raw.flips_to(image) for raw in raw_frames)]:
        raise RunError(f"{wrong[0]} was not rendered, because the simulator changed the order of its cameras")
