"""The interface of a simulator, and the one loop that plays stored actions in it."""

from collections.abc import Collection, Container, Iterator
from typing import Protocol

from ..core.episode.description import Description
from ..core.episode.records import EpisodeKey, Floats, TimeStep


class Simulator(Protocol):
    """A benchmark, one episode at a time. Time steps have images when `images` is true, unless they blew up."""

    description: Description
    step_limit: int  # of the running episode's task; 0 if it is not known

    def reset(self, key: EpisodeKey, images: bool, previous_actions: Floats | None = None) -> TimeStep:
        """Start the key's episode. For a chained task, `previous_actions` are the last episode's, flat."""

    def step(self, action: Floats, images: bool, only: Collection[str] | None = None) -> TimeStep:
        """Apply one action, of shape (width,), for 1/fps seconds of sim time. Cameras not in `only` may be left out."""

    def close(self) -> None:
        """Release the task. The next reset builds it anew."""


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
