"""Calls the simulator for an `EpisodeMachine`, and renders only the frames that something needs."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from ...core.episode.records import Episode, EpisodeKey, Floats, Outcome, TimeStep
from ...core.errors import RunError, UsageError, explain
from ..playback import Simulator
from .last_frame import render_last_step, thumbnail
from .running import RunningEpisode


class Stepper:
    """Resets and steps a simulator. If the simulator raises, it is closed, and the caller gets a RunError."""

    def __init__(self, simulator: Simulator) -> None:
        self._simulator = simulator

    def reset(self, key: EpisodeKey, images: bool, previous_actions: Floats) -> TimeStep:
        """Start the episode that `key` identifies, and return its first time step."""
        try:
            return self._simulator.reset(key, images, previous_actions)
        except UsageError:
            raise
        except Exception as error:
            raise self._close_after("reset", error) from error

    def is_last_step(self, run: RunningEpisode) -> bool:
        """Return whether the next step reaches the benchmark's step limit, or the limit set in the reset request."""
        return run.log.step + 1 in (run.request.max_steps, self._simulator.step_limit)

    def step(self, run: RunningEpisode, action: Floats, cameras: Collection[str] | None) -> TimeStep:
        """Apply an action, and return the time step with the images of `cameras`. None asks for every camera."""
        is_for_report = self.is_last_step(run) and run.request.last_frame and not run.log.has_succeeded
        rendered = None if is_for_report else cameras
        try:
            time_step = self._simulator.step(action, rendered is None or bool(rendered), rendered)
        except Exception as error:
            raise self._close_after(f"step {run.log.step}", error) from error
        run.last_images = time_step.images
        if is_for_report and cameras is not None:
            return replace(time_step, images={name: rgb for name, rgb in time_step.images.items() if name in cameras})
        return time_step

    def last_frame(self, run: RunningEpisode, episode: Episode) -> bytes:
        """Return a JPEG of how the episode ended. If its last step was not rendered, the episode is played again."""
        if episode.outcome is Outcome.TERMINATED and not run.last_images and self._simulator.description.keyed:
            try:
                return thumbnail(render_last_step(self._simulator, episode))
            except Exception as error:  # A finished episode must not be lost for the sake of a picture.
                self._close_after("a second run", error)
        return thumbnail(run.last_images)

    def _close_after(self, during: str, error: Exception) -> RunError:
        with suppress(Exception):
            self._simulator.close()
        return RunError(f"The simulator failed in {during}: {explain(error)}")
