"""Wraps the sim's standard command topics as one controller, for use when no robot profile names a controller."""

from collections import deque
from functools import partial
from pathlib import Path
from typing import override

from ...core.episode.messages import Message
from ...core.episode.records import Floats
from ...core.errors import RunError
from ...robot.model import Robot
from ...robot.profile import ControllerSpec
from ..node import RosNode
from .base import Controller, Inbox
from .standard_actions import Conversion, StandardActions


class StandardController(Controller):
    """Takes commands from the sim's standard topics, such as `twist` and `command`, and ignores their stamps.

    In lockstep, a command is applied again at every step, until the timer of the user's node sends the next one.
    """

    def __init__(self, node: RosNode, robot: Robot, inbox: Inbox, joy_map: Path) -> None:
        super().__init__(node, robot, inbox, "the standard commands", ControllerSpec())
        self._actions = StandardActions(node, robot, joy_map, one_step=False)
        self._queue: deque[Floats] = deque()
        self._is_lockstep = robot.description.mode == "lockstep"
        for topic, (kind, convert) in self._actions.topics.items():
            self._listen(topic, kind, partial(self._take, convert))

    @override
    def update(self, now_ns: int, action: Floats) -> bool:
        if not self._queue:
            return False
        action[:] = self._queue[0] if self._is_lockstep and len(self._queue) == 1 else self._queue.popleft()
        return True

    @override
    def clear(self) -> None:
        self._queue.clear()
        self._actions.forget_gripper()

    @override
    def _catch_up(self, sent_ns: int) -> None:
        self._actions.gripper.advance(sent_ns if self._is_lockstep else float("inf"))

    def _take(self, convert: Conversion, message: Message) -> None:
        actions, names = convert(message), self._robot.description.action.names
        if actions.shape[1] != len(names):
            raise RunError(
                f"The command has {actions.shape[1]} values, but the benchmark takes {len(names)}: {', '.join(names)}"
            )
        self._queue = deque(actions)
