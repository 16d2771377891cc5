"""Defines the interface of a simulator, and replays stored actions in a simulator."""

from collections.abc import Collection, Container, Iterator
from typing import Protocol

from ..core.episode.description import Description
from ..core.episode.records import EpisodeKey, Floats, TimeStep


class Simulator(Protocol):
    """Runs the episodes of a benchmark, one at a time.

    A time step has images if `images` is true, unless the physics became unstable in that step.
    """

    description: Description
    step_limit: int  # The step limit of the running episode's task, or 0 if it is not known.

    def reset(self, key: EpisodeKey, images: bool, previous_actions: Floats | None = None) -> TimeStep:
        """Start the episode that `key` identifies, and return its first time step.

        `previous_actions` are the flattened actions of the previous episode. They matter only for a task whose first
        frame depends on that episode.
        """

    def step(self, action: Floats, images: bool, only: Collection[str] | None = None) -> TimeStep:
        """Apply one action, of shape (width,), for 1/fps seconds of sim time, and return the new time step.

        If `only` names some cameras, the images of the other cameras may be left out.
        """

    def close(self) -> None:
        """Free the env of the current task. The next reset builds it again."""


def play_actions(
    simulator: Simulator, key: EpisodeKey, actions: Floats, rendered_steps: Container[int] = ()
) -> Iterator[TimeStep]:
    """Reset the simulator and apply the actions in order. Yield the time step of the reset and of each action.

    Args:
        simulator: The simulator to run.
        key: The episode to start.
        actions: The actions, either flat or of shape (steps, width).
        rendered_steps: The steps that get images. The reset is step 0.
    """
    yield simulator.reset(key, 0 in rendered_steps)
    for step, action in enumerate(actions.reshape(-1, simulator.description.width), start=1):
        yield simulator.step(action, step in rendered_steps)
