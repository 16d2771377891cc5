"""Holds the state of the episode that an `EpisodeMachine` is running."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...core.episode.records import Image, Observation, Outcome, ResetRequest
from .action_queue import ActionQueue
from .log import EpisodeLog

FIRST_REPEAT_S = 1.0
LAST_REPEAT_S = 8.0


@dataclass
class RunningEpisode:
    """Holds the state of one episode while it runs. Times are seconds on the clock of the `EpisodeMachine`."""

    request: ResetRequest
    log: EpisodeLog
    queue: ActionQueue
    began_at: float
    wants_images: bool  # The agent needs images with the next observation that it has to answer.
    agent_id: str | None = None  # None until the agent first answers.
    answered_step: int = -1
    slowest_answer_s: float = 0.0
    latest: Observation | None = None
    last_images: Mapping[str, Image] = field(default_factory=dict)
    unanswered: Observation | None = None  # The observation for which an action is due.
    asked_at: float = 0.0
    ends_as: Outcome | None = None  # This is set once the last step has been taken.
    ends_at: float = 0.0
    is_end_checked: bool = False
    _repeat_at: float = 0.0
    _repeat_s: float = FIRST_REPEAT_S

    def ask(self, observation: Observation, now: float) -> None:
        """Start waiting for the agent's answer to this observation."""
        self.unanswered, self.asked_at = observation, now
        self._repeat_s, self._repeat_at = FIRST_REPEAT_S, now + FIRST_REPEAT_S

    def take_repeat(self, now: float) -> bool:
        """Return whether it is time to publish the latest observation again, in case a subscriber missed it.

        Each time this returns true, the wait until the next repeat doubles, up to a limit.
        """
        if now < self._repeat_at:
            return False
        self._repeat_s = min(2 * self._repeat_s, LAST_REPEAT_S)
        self._repeat_at = now + self._repeat_s
        return True
