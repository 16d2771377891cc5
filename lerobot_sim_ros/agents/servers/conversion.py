"""Converts a sim's observations to a policy server's requests, and the server's actions to the sim's actions."""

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
    """Converts observations and actions between one sim and one policy server.

    The rules come from a preset, which is a YAML file that describes the server's request format and actions.
    """

    def __init__(self, preset: Preset, description: Description, params: Mapping[str, bool]) -> None:
        """Set up the conversion that `preset` specifies, and raise a UsageError if it does not fit the sim.

        `preset` describes the policy server's request format and actions. `params` are the server's
        `observation_params`, with which it asks for optional inputs or formats.
        """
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
            raise UsageError(f"The preset converts a gripper, but {description.benchmark} has no gripper action.")

    @property
    def sent(self) -> dict[str, Feature]:
        """Return the shape and dtype of each array that is sent to the policy server, by its name in the request.

        Arrays inside nested dicts are left out.
        """
        arrays = {}
        for each in self._inputs:
            if each.source != TASK and len(each.path) == 1:
                source = self._features[each.source]
                value = self._converted(each, np.zeros(source.shape, source.dtype))
                arrays[each.path[0]] = Feature(each.path[0], value.dtype.name, value.shape, source.names)
        return arrays

    def request(self, time_step: TimeStep) -> Json:
        """Build the request to send to the policy server for one time step, as nested dicts of arrays and text."""
        arrays, request = time_step.arrays(self._used), dict[str, Any]()
        for each in self._inputs:
            branch = request
            for name in each.path[:-1]:
                branch = branch.setdefault(name, {})
            value = time_step.task if each.source == TASK else self._converted(each, arrays[each.source])
            branch[each.path[-1]] = value
        return request

    def actions(self, served: Floats) -> Floats:
        """Convert the server's actions to the sim's gripper convention. Both have the shape (steps, width)."""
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
            raise UsageError(f"{where} has a size or a layout, but {each.source} is not a camera.")
        if each.dtype and (is_image or feature is None):
            raise UsageError(f"{where} has a dtype, but {each.source} is not a vector. Images are sent as uint8.")
        if not each.keep_rotation and not (feature and set(EEF_ROTATION) <= set(feature.names)):
            raise UsageError(f"{where} has keep_rotation, but {each.source} has no rotation ({EEF_ROTATION[0]}).")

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
    """Scale an image to fit `height` and `width` without distortion, and centre it on a black background.

    The size is rounded as openpi rounds it, which differs from `PIL.ImageOps.pad`.
    """
    shrink = max(image.shape[0] / height, image.shape[1] / width)
    rows, columns = (max(1, int(side / shrink)) for side in image.shape[:2])
    scaled = np.asarray(PIL.Image.fromarray(image).resize((columns, rows), PIL.Image.Resampling.BILINEAR))
    top, left = (height - rows) // 2, (width - columns) // 2
    return np.pad(scaled, ((top, height - rows - top), (left, width - columns - left), (0, 0)))


def _within_half_a_turn(state: NDArray[Any], components: list[int]) -> NDArray[Any]:
    """Return a copy of the state in which a rotation by more than π is replaced by the equivalent smaller rotation.

    `components` are the indices of the rotation's axis-angle vector. The smaller rotation is about the opposite axis.
    """
    state, rotation = state.copy(), state[components].astype(np.float64)
    if (angle := np.linalg.norm(rotation)) > np.pi:
        state[components] = rotation * (1 - 2 * np.pi / angle)
    return state
