"""All that an episode's condition does, in the order in which a simulator calls for it."""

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

if TYPE_CHECKING:  # not every benchmark has MuJoCo
    from mujoco import MjData, MjModel


class EpisodeCondition:
    """For a nominal key, every method leaves everything as it is."""

    def __init__(self, key: EpisodeKey, description: Description, adapter: Adapter) -> None:
        self._key, self._adapter, self._levels = key, adapter, levels_of(key.condition)
        self.looks = Looks(key.seed, self._levels) if self._levels.keys() & set(VISUAL) else None
        self._noise = Noise(description, adapter.noise_unit(), key.seed, self._levels)
        self._objects: Objects | None = None
        self._step, self._push_step = 0, push_step(key.seed) if "push" in self._levels else None
        self._applied: Floats | None = None
        self._frames: list[tuple[Image, Image]] = []  # the latest ones as the agent sees them, and as they were drawn

    def begin(self, world: tuple[MjModel, MjData] | None) -> None:
        """The env has been reset."""
        if physical := [factor for factor in PHYSICAL if factor in self._levels]:
            if world is None or not object_dofs(*world).any():
                raise UsageError(f"{self._key.suite}/{self._key.task_id} has no object for the factor '{physical[0]}'.")
            self._objects = Objects(*world, self._key.seed, self._levels)

    def before_step(self, action: Floats) -> Floats:
        """Returns the action to apply."""
        if self._objects and self._step == self._push_step:
            self._objects.push(self._adapter.bodies_of_interest())
        elif self._objects:
            self._objects.follow_push()
        applied = self._noise.applied(self._step, action)
        self._step, self._applied = self._step + 1, None if applied is action else applied
        return applied

    def seen(self, time_step: TimeStep) -> TimeStep:
        """What the agent gets of the latest reset or step."""
        seen = self._noise.seen(self._step, time_step)
        self._frames = list(zip(seen.images.values(), time_step.images.values(), strict=True))
        return seen if self._applied is None else replace(seen, applied_action=self._applied)

    def as_drawn(self, image: Image) -> Image:
        """One of the latest images, without its noise."""
        return next((drawn for seen, drawn in self._frames if seen is image), image)

    def end(self) -> None:
        """Leave the model nominal."""
        if self._objects:
            self._objects.restore()
