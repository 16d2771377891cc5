"""Defines the timing settings of an `EpisodeMachine`, and its callbacks to the code that runs it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from ...core.episode.records import Chunk, Episode, Observation


@dataclass(frozen=True)
class Timing:
    """Holds a sim's timing settings, such as whether it runs in real time and how long it waits for an action."""

    realtime: bool = False
    speed: float = 1.0  # Seconds of sim time in one second of real time.
    timeout_s: float = 60.0  # The longest wait for an action.
    await_agent: bool = False  # The agent is the user's node. In real time, step 0 lasts until it first answers.
    queue_threshold: int | None = None  # For async and rtc inference. None means half a chunk.
    has_ticks: bool = False  # The sim follows a timer in the user's node, and the caller does any slowing down.


@dataclass(frozen=True)
class Hooks:
    """Holds the callbacks through which an `EpisodeMachine` reports events and asks questions.

    The code that runs the machine, such as the sim's ROS node, provides them.
    """

    # Publishes an observation. The second argument is true if the same observation was published before.
    on_observation: Callable[[Observation, bool], None]
    on_episode: Callable[[Episode], None]
    on_chunk: Callable[[Chunk], None] = lambda _: None
    # In real time, reports that another period has passed at step 0. The observation has the new stamp.
    on_wait: Callable[[Observation], None] = lambda _: None
    # In real time, gives the owner a last chance to submit an action for the next step.
    before_step: Callable[[], None] = lambda: None
    # Returns the cameras that subscribers want for the step of this number.
    cameras_wanted: Callable[[int], Collection[str]] = lambda _: ()
    # Returns true if the agent's commands do not name their step, so that only their count pairs them with steps.
    commands_are_counted: Callable[[], bool] = lambda: False
    # Returns the likely reasons why no action has come, to append to the timeout's message.
    explain_wait: Callable[[], str] = lambda: ""
    # Runs once after an episode's last step, and may raise to refuse the run.
    # The argument is true for an unscored test episode.
    check_end: Callable[[bool], None] = lambda _: None
    # Is polled after `check_end`, until it returns true because the episode can be scored.
    may_end: Callable[[], bool] = lambda: True
