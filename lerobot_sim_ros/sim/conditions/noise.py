"""Adds Gaussian noise to images, states and actions. These condition factors work on every benchmark."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...core.draws import random_stream
from ...core.episode.components import UNIT_SCALES
from ...core.episode.description import STATE, Description
from ...core.episode.records import Floats, Image, TimeStep
from ...core.levels import DELTA_SHARE, GREY_LEVELS, METRES_OR_RADIANS


def noise_factors(description: Description) -> set[str]:
    """Return the kinds of noise (image, state, action) that can be applied to the described benchmark."""
    has_state = any(feature.name == STATE for feature in description.features)
    applies = {"image_noise": bool(description.cameras), "state_noise": has_state, "action_noise": True}
    return {factor for factor in applies if applies[factor]}


class Noise:
    """Adds Gaussian noise to the observations and actions of one episode.

    Each step has its own random numbers, so the noise does not depend on which frames are rendered.
    """

    def __init__(self, description: Description, unit: float, seed: int, levels: Mapping[str, int]) -> None:
        """Set up one episode's noise. `levels` maps each kind of noise, such as `state_noise`, to its strength.

        `unit` says how many of the env's own units make one metre or one radian. It applies to the state and action
        components that declare no unit.
        """
        self._description, self._unit, self._seed, self._levels = description, unit, seed, levels

    def applied(self, step: int, action: Floats) -> Floats:
        """Return the action with this step's noise added, or the same object if the episode has no action noise."""
        if not (level := self._levels.get("action_noise")):
            return action
        description = self._description
        deviation = METRES_OR_RADIANS[level - 1] * self._scales(description.action.names, description.width)
        if description.control_mode == "delta":
            largest = (np.array(description.action_high) - description.action_low) / 2
            deviation = DELTA_SHARE[level - 1] * np.where(np.isfinite(largest), largest, 1)
        return self._noisy(action, description.action.names, deviation, "action_noise", step)

    def seen(self, step: int, time_step: TimeStep) -> TimeStep:
        """Return the time step as the agent observes it, with this step's state noise and image noise added."""
        if level := self._levels.get("state_noise"):
            state, names = time_step.vectors[STATE], self._description.state_names
            deviation = METRES_OR_RADIANS[level - 1] * self._scales(names, state.size)
            noisy = self._noisy(state, names, deviation, "state_noise", step)
            time_step = replace(time_step, vectors={**time_step.vectors, STATE: noisy})
        if level := self._levels.get("image_noise"):
            grey = GREY_LEVELS[level - 1]
            images = {name: self._noisy_image(image, grey, step, name) for name, image in time_step.images.items()}
            time_step = replace(time_step, images=images)
        return time_step

    def _scales(self, names: Sequence[str], width: int) -> np.ndarray:
        scales = [UNIT_SCALES.get(self._description.unit_of(name), self._unit) for name in names]
        return np.array(scales or [self._unit] * width)

    def _noisy(self, values: Floats, names: Sequence[str], deviation: np.ndarray, factor: str, step: int) -> Floats:
        noise = random_stream(self._seed, factor, step).normal(0, deviation)
        noise[[index for index, name in enumerate(names) if self._description.is_gripper(name)]] = 0
        return (values + noise).astype(np.float32)

    def _noisy_image(self, image: Image, deviation: float, step: int, camera: str) -> Image:
        noise = random_stream(self._seed, "image_noise", step, camera).standard_normal(image.shape, np.float32)
        return (image + noise * deviation).round().clip(0, 255).astype(np.uint8)
