"""What a run tells its user about running faster."""

from ...core.episode.description import Description
from ...core.episode.records import Episode
from ...core.system.console import say

IDLE_GPU = (
    "warning: frames are drawn by {}, in software, although the sim's machine has a GPU. Install its EGL driver: for "
    "NVIDIA the package libnvidia-gl, and in Docker pass -e NVIDIA_DRIVER_CAPABILITIES=all."
)


class SpeedAdvice:
    """Adds up where the episodes' time went. Waits for other sims count for nothing."""

    def __init__(self, advice: str) -> None:
        """`advice` names a flag that would speed the inference up. Empty if none would."""
        self._advice, self._inference_s, self._sim_s, self._warned = advice, 0.0, 0.0, False

    def on_sim_ready(self, description: Description) -> None:
        """Warn, once, of a sim that leaves a GPU idle."""
        if description.renderer.beside_idle_gpu and not self._warned:
            self._warned = True
            say(IDLE_GPU.format(description.renderer.name))

    def add(self, episode: Episode) -> None:
        """Count an episode that is over."""
        self._inference_s += float(episode.inference_ms.sum()) / 1000
        self._sim_s += episode.stats.reset_s + episode.stats.step_s

    def give(self) -> None:
        """Name the flag, if inference was most of the time."""
        if self._advice and self._inference_s > self._sim_s:
            share = self._inference_s / (self._inference_s + self._sim_s)
            say(f"Inference took {share:.0%} of the time. {self._advice}; it changes the low digits of actions.")
