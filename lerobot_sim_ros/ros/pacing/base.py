"""Defines the base class that decides when a sim publishes its sensor data and when it applies commands."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ...core.episode.records import Episode, Observation
from ...core.errors import RunError
from ...robot.model import Robot
from ...sim.episode.machine import EpisodeMachine
from .. import graph
from ..node import RosNode
from ..sensors.clock import SimClock
from ..sensors.topics import StandardTopics
from .work import WallClock, Work


@dataclass(frozen=True)
class SimParts:
    """Holds the parts of a sim node that are needed to publish its sensors and take its commands."""

    node: RosNode
    machine: EpisodeMachine
    robot: Robot
    topics: StandardTopics
    clock: SimClock | None
    # Returns whether all threads of the user's node are idle. It is None unless the sim started that node.
    is_at_rest: Callable[[], bool] | None
    joy_map: Path
    in_run: bool  # Episodes are scored or recorded, so a command that may belong to another step stops the run.
    speed: float  # In real time, the seconds of sim time that pass in one second.


class Pacing(ABC):
    """Decides when each step's sensor data is published, and passes the agent's commands to the running episode."""

    command_topics: list[str]  # These names are fully qualified, and so are those in `actions`.
    actions: list[str]

    def __init__(self, parts: SimParts) -> None:
        self._node, self._machine, self._robot = parts.node, parts.machine, parts.robot
        self._topics, self._in_run = parts.topics, parts.in_run
        self._wall = WallClock(parts.machine.clock)
        self._work: Work[None] | None = None

    @property
    def last_command_at(self) -> float:
        """Return the time at which the latest command arrived, on the monotonic clock."""
        return self._machine.last_chunk_at

    def commanders(self) -> list[graph.Endpoint]:
        """Return the publishers and action clients with which other nodes can command this sim."""
        clients = graph.subscribers(self._node, [action + graph.FEEDBACK for action in self.actions])
        return graph.publishers(self._node, self.command_topics) + clients

    def awaited(self) -> list[graph.Endpoint]:
        """Return the publishers and action clients whose commands the sim waits for before it steps."""
        return self.commanders() if self._robot.description.mode == "lockstep" else []

    @abstractmethod
    def cameras_wanted(self, step: int) -> set[str]:
        """Return the feature names of the cameras that must be rendered for `step`, which the sim is about to take."""

    @abstractmethod
    def on_step(self, observation: Observation) -> None:
        """Publish a new step's sensor data, either now or when the agent is ready for it."""

    def on_wait(self, observation: Observation) -> None:
        """Handle one step period in which a real-time sim stayed at step 0, waiting for the agent's first command.

        The observation is that of step 0, with a later stamp.
        """
        return

    def before_step(self) -> None:
        """Submit any pending action just before the simulator steps. This is called only in real time."""
        return

    def on_end(self, episode: Episode) -> None:
        """Cancel any pending work when an episode ends, whatever its outcome."""
        self._work = None

    def tick(self) -> float:
        """Continue any task that is waiting for the user's node.

        Return how many seconds the caller may wait before calling this again. It must call sooner if a message arrives.
        """
        work = self._work
        if work is None:
            return math.inf
        try:
            return next(work)
        except StopIteration:
            self._work = None
        except RunError as error:
            self._machine.stop_without_retry(str(error))
        return 0.0

    def poll_graph(self) -> None:
        """React to nodes that have joined or left the ROS graph. This is called a few times a second."""
        return

    def counts_commands(self) -> bool:
        """Return whether the agent's commands are matched to steps by counting them.

        That is needed when a command does not say which step it answers.
        """
        return False

    def findings(self) -> list[str]:
        """Return sentences for the user about timing problems that may explain why no command has arrived."""
        return []
