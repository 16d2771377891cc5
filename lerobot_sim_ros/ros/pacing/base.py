"""How a sim's standard topics and commands keep time with its steps. Each way to do so is a `Pacing`."""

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
    """What a pacing works with. `clock` is None where the sim publishes no time."""

    node: RosNode
    machine: EpisodeMachine
    robot: Robot
    topics: StandardTopics
    clock: SimClock | None
    is_at_rest: (
        Callable[[], bool] | None
    )  # whether no thread of the user's node computes; None unless the sim started it
    joy_map: Path
    in_run: bool  # episodes are scored or recorded, so a doubtful command stops the run
    speed: float  # in real time: sim seconds in a second


class Pacing(ABC):
    """Publishes a step when its driver should see it, and submits the driver's commands to the machine."""

    command_topics: list[str]  # by their full names, like `actions`
    actions: list[str]

    def __init__(self, parts: SimParts) -> None:
        self._node, self._machine, self._robot = parts.node, parts.machine, parts.robot
        self._topics, self._in_run = parts.topics, parts.in_run
        self._wall = WallClock(parts.machine.clock)
        self._work: Work[None] | None = None

    @property
    def last_command_at(self) -> float:
        """When the latest command came, on the monotonic clock."""
        return self._machine.last_chunk_at

    def commanders(self) -> list[graph.Endpoint]:
        """The publishers and action clients that could drive."""
        clients = graph.subscribers(self._node, [action + graph.FEEDBACK for action in self.actions])
        return graph.publishers(self._node, self.command_topics) + clients

    def awaited(self) -> list[graph.Endpoint]:
        """Return those of the commanders without whose commands the episode does not go on."""
        return self.commanders() if self._robot.description.mode == "lockstep" else []

    @abstractmethod
    def cameras_wanted(self, step: int) -> set[str]:
        """Those that must be drawn for this step, which comes next."""

    @abstractmethod
    def on_step(self, observation: Observation) -> None:
        """The machine has reached a new step."""

    def on_wait(self, observation: Observation) -> None:
        """In real time: a period has passed at step 0 without a command. The observation has a later stamp."""
        return

    def before_step(self) -> None:
        """In real time: the machine is about to step."""
        return

    def on_end(self, episode: Episode) -> None:
        """The episode is over, in whatever way."""
        self._work = None

    def tick(self) -> float:
        """Do what is due. Returns the seconds for which nothing is to do, unless a message comes."""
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
        """Called a few times a second, to notice nodes that have come or gone."""
        return

    def counts_commands(self) -> bool:
        """Whether only the number of a node's commands shows that this run's steps got the right ones."""
        return False

    def findings(self) -> list[str]:
        """Why no command may have come, as far as this way of keeping time is the cause."""
        return []
