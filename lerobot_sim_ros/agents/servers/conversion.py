"""Applies a preset: a sim's observations as a server's requests, and its actions as the sim's."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from ...core.episode.conventions import EEF_ROTATION
from ...core.episode.description import Description, Feature
from ...core.episode.records import Floats, Image, TimeStep
from ...core.errors import UsageError, require_known
from ...core.settings import Json
from .preset import TASK, Gripper, Input, Preset


class Conversion:
    """For one sim and one server."""

    def __init__(self, preset: Preset, description: Description, params: Mapping[str, bool]) -> None:
        """`params` are those that the server has set. Raises a UsageError if the preset does not fit the sim."""
        self._features = {feature.name: feature for feature in description.features}
        inputs = preset.inputs or [Input(name, path=(name,)) for name in (*self._features, TASK)]
        self._inputs = [_decided(each, params) for each in inputs if not each.only_if or params.get(each.only_if)]
        for each in self._inputs:
            self._check(each)
        sources = {each.source for each in self._inputs}
        self._used = [feature for feature in description.features if feature.name in sources]
        self.needs_images = any(feature.is_image for feature in self._used)
        self._gripper = preset.gripper
        self._grippers = [index for index, name in enumerate(description.action.names) if description.is_gripper(name)]
        if preset.gripper != Gripper() and not self._grippers:
            raise UsageError(f"The preset converts a gripper, but no action of {description.benchmark} is one.")

    @property
    def sent(self) -> dict[str, Feature]:
        """The arrays at the top of a request, by their keys."""
        arrays = {}
        for each in self._inputs:
            if each.source != TASK and len(each.path) == 1:
                source = self._features[each.source]
                value = self._converted(each, np.zeros(source.shape, source.dtype))
                arrays[each.path[0]] = Feature(each.path[0], value.dtype.name, value.shape, source.names)
        return arrays

    def request(self, now: TimeStep) -> Json:
        """Nested maps of arrays and text."""
        arrays, request = now.arrays(self._used), dict[str, Any]()
        for each in self._inputs:
            branch = request
            for name in each.path[:-1]:
                branch = branch.setdefault(name, {})
            branch[each.path[-1]] = now.task if each.source == TASK else self._converted(each, arrays[each.source])
        return request

    def actions(self, served: Floats) -> Floats:
        """Both are steps x width."""
        actions, gripper = served.copy(), self._gripper
        if gripper != Gripper():
            values = gripper.offset + gripper.scale * served[:, self._grippers]
            actions[:, self._grippers] = np.where(values < 0, -1, 1) if gripper.snap else values
        return actions

    def _check(self, each: Input) -> None:
        where = f"The preset's {'.'.join(each.path)}"
        require_known("observation in the preset:", [each.source], [*self._features, TASK])
        feature = self._features.get(each.source)
        is_image = feature is not None and feature.is_image
        if not is_image and (each.size or each.layout != "hwc"):
            raise UsageError(f"{where} has a size or a layout, but {each.source} is no camera.")
        if each.dtype and (is_image or feature is None):
            raise UsageError(f"{where} has a dtype, but {each.source} is no vector. Images go as uint8.")
        if not each.keep_rotation and not (feature and set(EEF_ROTATION) <= set(feature.names)):
            raise UsageError(f"{where} has keep_rotation, but {each.source} has no {EEF_ROTATION[0]}.")

    def _converted(self, each: Input, value: NDArray[Any]) -> NDArray[Any]:
        if each.size:
            value = _fitted(value, *each.size)
        if each.layout == "chw":
            value = value.transpose(2, 0, 1)
        if not each.keep_rotation:
            value = _within_half_a_turn(value, [self._features[each.source].names.index(x) for x in EEF_ROTATION])
        return value.astype(each.dtype) if each.dtype else value


def _decided(each: Input, params: Mapping[str, bool]) -> Input:
    keep = each.keep_rotation
    return replace(each, keep_rotation=params.get(keep, False)) if isinstance(keep, str) else each


def _fitted(image: Image, height: int, width: int) -> Image:
    """Scaled without distortion, and centred on black. It rounds as openpi does, which `PIL.ImageOps.pad` does not."""
    shrink = max(image.shape[0] / height, image.shape[1] / width)
    rows, columns = (max(1, int(side / shrink)) for side in image.shape[:2])
    scaled = np.asarray(PIL.Image.fromarray(image).resize((columns, rows), PIL.Image.Resampling.BILINEAR))
    top, left = (height - rows) // 2, (width - columns) // 2
    return np.pad(scaled, ((top, height - rows - top), (left, width - columns - left), (0, 0)))


def _within_half_a_turn(state: NDArray[Any], components: list[int]) -> NDArray[Any]:
    """A longer rotation equals a shorter one about the opposite axis."""
    state, rotation = state.copy(), state[components].astype(np.float64)
    if (angle := np.linalg.norm(rotation)) > np.pi:
        state[components] = rotation * (1 - 2 * np.pi / angle)
    return state
