"""Prints hints on how to make a run faster."""

from ...core.episode.description import Description
from ...core.episode.records import Episode
from ...core.system.console import say

IDLE_GPU = (
    "warning: frames are rendered by {}, in software, although the sim's machine has a GPU. Install its EGL driver "
    "(for NVIDIA, the package libnvidia-gl). In Docker, pass -e NVIDIA_DRIVER_CAPABILITIES=all."
)


class SpeedAdvice:
    """Adds up the time spent on inference and on simulation, to suggest a speed-up at the end of a run.

    Time that an episode spends waiting for other sims is not counted.
    """

    def __init__(self, advice: str) -> None:
        """Store `advice`, a hint that names a flag that would speed up inference. It is "" if no flag would help."""
        self._advice, self._inference_s, self._sim_s, self._warned = advice, 0.0, 0.0, False

    def on_sim_ready(self, description: Description) -> None:
        """Warn, at most once, if a sim renders in software although its machine has a GPU."""
        if description.renderer.beside_idle_gpu and not self._warned:
            self._warned = True
            say(IDLE_GPU.format(description.renderer.name))

    def add(self, episode: Episode) -> None:
        """Add the inference time and the simulation time of a finished episode to the totals."""
        self._inference_s += float(episode.inference_ms.sum()) / 1000
        self._sim_s += episode.stats.reset_s + episode.stats.step_s

    def give(self) -> None:
        """Print the hint on speeding up inference, if inference took longer than simulation."""
        if self._advice and self._inference_s > self._sim_s:
            share = self._inference_s / (self._inference_s + self._sim_s)
            say(f"Inference took {share:.0%} of the time. {self._advice}, but changes the low digits of actions.")
