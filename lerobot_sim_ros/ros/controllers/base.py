"""What every controller has, and what it asks of whoever paces the sim."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Protocol

from ...core.episode.messages import Message
from ...core.episode.records import Floats
from ...core.errors import RunError
from ...robot.model import Robot
from ...robot.profile import ControllerSpec
from ...robot.rates import period_ns
from .. import graph
from ..node import MessageInfo, RosNode


class Inbox(Protocol):
    """Decides which commands count."""

    def admit(self, controller: "Controller", received_ns: int) -> bool:
        """Whether to take a message that arrived on a topic at this wall-clock time."""

    def note_goal(self, controller: "Controller") -> None:
        """An action's goal has been taken."""

    def refuse(self, controller: "Controller", error: RunError) -> None:
        """A command was one that the real controller would not follow."""

    def note_abort(self, controller: "Controller", cause: str) -> None:
        """A trajectory was given up, as the real controller would have done."""

    def sim_time(self, stamp_ns: int, received_ns: int) -> int:
        """A command's stamp on the sim's clock. Raises a RunError if it cannot be placed there."""

    def is_over(self, start_ns: int, duration_ns: int) -> bool:
        """Return whether a command for this span of sim time would be over when it reaches a real controller."""


class Controller(ABC):
    """Takes commands whenever they come, and turns the latest into part of each step's action."""

    def __init__(self, node: RosNode, robot: Robot, inbox: Inbox, name: str, spec: ControllerSpec) -> None:
        self.name, self.every_tick = name, spec.every_tick
        self.topics: list[str] = []  # on which it takes commands
        self.action = spec.action
        self._node, self._robot, self._inbox = node, robot, inbox
        self._joints = [robot.joints[joint] for joint in spec.joints]
        self._period_ns = period_ns(robot.description.fps)
        self._received_ns = 0  # the wall time at which the command that is being taken arrived; 0 for just now

    @property
    def has_goal(self) -> bool:
        """Whether an action's goal awaits its result."""
        return False

    @abstractmethod
    def update(self, now_ns: int, action: Floats) -> bool:
        """Write its part of the action for the step that starts at this time. Returns whether it has one."""

    @abstractmethod
    def clear(self) -> None:
        """Forget all commands, and abort a goal."""

    def publishers(self) -> list[graph.Endpoint]:
        """On its command topics."""
        return graph.publishers(self._node, self.topics)

    def clients(self) -> list[graph.Endpoint]:
        """Of its action."""
        return graph.subscribers(self._node, [self.action + graph.FEEDBACK] if self.action else [])

    def _listen(self, topic: str, kind: type, take: Callable[[Message], None]) -> None:
        def on_command(message: Message, info: MessageInfo) -> None:
            if self._inbox.admit(self, info["received_timestamp"]):
                self._catch_up(info["source_timestamp"])
                self._received_ns = info["received_timestamp"]
                self._try(take, message)

        self.topics.append(self._node.subscribe_to_any_reliability(topic, kind, on_command))

    def _catch_up(self, sent_ns: int) -> None:
        """A command that was sent at this wall-clock time is about to be taken."""
        return

    def _take_goal(self, take: Callable[[Message], None], goal: Message) -> bool:
        self._received_ns = 0
        if is_taken := self._try(take, goal):
            self._inbox.note_goal(self)
        return is_taken

    def _try(self, take: Callable[[Message], None], message: Message) -> bool:
        try:
            take(message)
        except RunError as error:
            self._inbox.refuse(self, error)
            return False
        return True
