"""Defines the base class of the emulated controllers, and the interface through which they report to the sim."""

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
    """Decides which of the commands that reach a controller are accepted, and handles their errors."""

    def admit(self, controller: "Controller", received_ns: int) -> bool:
        """Return whether the controller should accept a topic message that arrived at this wall-clock time."""

    def note_goal(self, controller: "Controller") -> None:
        """Record that the controller has accepted an action goal."""

    def refuse(self, controller: "Controller", error: RunError) -> None:
        """Report a command that the real controller would reject."""

    def note_abort(self, controller: "Controller", cause: str) -> None:
        """Report that the controller aborted a trajectory, as the real controller would have done."""

    def sim_time(self, stamp_ns: int, received_ns: int) -> int:
        """Convert a command's stamp to sim time, in nanoseconds. Raise a RunError if it cannot be converted."""

    def is_over(self, start_ns: int, duration_ns: int) -> bool:
        """Return whether a command has arrived too late, so that a real controller would treat it as expired.

        The command is valid for `duration_ns` from `start_ns`, in sim time.
        """


class Controller(ABC):
    """Emulates one robot controller, which accepts commands at any time.

    At each sim step, it converts the latest command to the action components that it controls.
    """

    def __init__(self, node: RosNode, robot: Robot, inbox: Inbox, name: str, spec: ControllerSpec) -> None:
        self.name, self.every_tick = name, spec.every_tick
        self.topics: list[str] = []  # The topics on which the controller accepts commands.
        self.action = spec.action
        self._node, self._robot, self._inbox = node, robot, inbox
        self._joints = [robot.joints[joint] for joint in spec.joints]
        self._period_ns = period_ns(robot.description.fps)
        self._received_ns = 0  # The wall-clock time at which the command that is being handled arrived. 0 means now.

    @property
    def has_goal(self) -> bool:
        """Return whether the controller is working on an action goal."""
        return False

    @abstractmethod
    def update(self, now_ns: int, action: Floats) -> bool:
        """Write this controller's components into the action for the step that starts at `now_ns`.

        Return whether the controller had anything to write.
        """

    @abstractmethod
    def clear(self) -> None:
        """Discard all commands, and abort any active goal."""

    def publishers(self) -> list[graph.Endpoint]:
        """Return other nodes' publishers on this controller's command topics."""
        return graph.publishers(self._node, self.topics)

    def clients(self) -> list[graph.Endpoint]:
        """Return an endpoint for each client of this controller's action server."""
        return graph.subscribers(self._node, [self.action + graph.FEEDBACK] if self.action else [])

    def _listen(self, topic: str, kind: type, take: Callable[[Message], None]) -> None:
        def on_command(message: Message, info: MessageInfo) -> None:
            if self._inbox.admit(self, info["received_timestamp"]):
                self._catch_up(info["source_timestamp"])
                self._received_ns = info["received_timestamp"]
                self._try(take, message)

        self.topics.append(self._node.subscribe_to_any_reliability(topic, kind, on_command))

    def _catch_up(self, sent_ns: int) -> None:
        """Apply the inputs that accompany a command on another topic, such as the gripper value for a twist.

        `sent_ns` is the wall-clock time at which the command was sent. Inputs that were sent before then apply.
        """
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
