"""Applies an episode's condition (its changes to the world, such as `light:1+mass:3`) from the reset to the end."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from ...core.conditions import PHYSICAL, VISUAL, levels_of
from ...core.draws import push_step
from ...core.episode.description import Description
from ...core.episode.records import EpisodeKey, Floats, Image, TimeStep
from ...core.errors import UsageError
from ..benchmarks import Adapter
from .looks import Looks
from .noise import Noise
from .objects import Objects, object_dofs

if TYPE_CHECKING:  # Not every benchmark has MuJoCo.
    from mujoco import MjData, MjModel


class EpisodeCondition:
    """Applies one episode's changes to the world: visual changes, physical changes and noise.

    For an episode under the `nominal` condition, no method changes anything.
    """

    def __init__(self, key: EpisodeKey, description: Description, adapter: Adapter) -> None:
        self._key, self._adapter, self._levels = key, adapter, levels_of(key.condition)
        self.looks = Looks(key.seed, self._levels) if self._levels.keys() & set(VISUAL) else None
        self._noise = Noise(description, adapter.noise_unit(), key.seed, self._levels)
        self._objects: Objects | None = None
        self._step, self._push_step = 0, push_step(key.seed) if "push" in self._levels else None
        self._applied: Floats | None = None
        self._frames: list[tuple[Image, Image]] = []  # Each latest image, with noise and without it.

    def begin(self, world: tuple[MjModel, MjData] | None) -> None:
        """Apply the episode's changes to friction and mass, and prepare its push. Call this after resetting the env."""
        if physical := [factor for factor in PHYSICAL if factor in self._levels]:
            if world is None or not object_dofs(*world).any():
                task = f"{self._key.suite}/{self._key.task_id}"
                raise UsageError(f"The condition '{physical[0]}' needs a movable object, but the task {task} has none.")
            self._objects = Objects(*world, self._key.seed, self._levels)

    def before_step(self, action: Floats) -> Floats:
        """Push an object if that is due in this step, and return the action to apply, with any noise added."""
        if self._objects and self._step == self._push_step:
            self._objects.push(self._adapter.bodies_of_interest())
        elif self._objects:
            self._objects.follow_push()
        applied = self._noise.applied(self._step, action)
        self._step, self._applied = self._step + 1, None if applied is action else applied
        return applied

    def seen(self, time_step: TimeStep) -> TimeStep:
        """Return the latest time step as the agent observes it, with any state noise and image noise added."""
        seen = self._noise.seen(self._step, time_step)
        self._frames = list(zip(seen.images.values(), time_step.images.values(), strict=True))
        return seen if self._applied is None else replace(seen, applied_action=self._applied)

    def without_noise(self, image: Image) -> Image:
        """Return an image of the latest step as it was rendered, before noise was added."""
        return next((rendered for seen, rendered in self._frames if seen is image), image)

    def end(self) -> None:
        """Undo the episode's changes to the MuJoCo model."""
        if self._objects:
            self._objects.restore()
