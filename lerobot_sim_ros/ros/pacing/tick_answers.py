"""Tracks which controllers need a command in each period of the user's timer, and which have received one."""

from collections.abc import Sequence

from ...robot.command_count import CommandCount
from ..controllers.base import Controller


class TickAnswers:
    """Tracks the commands that have arrived in the current tick, which is one period of the user's timer.

    In each tick, the sim waits for one command on each controller whose `every_tick` option is set. It waits for no
    command if those controllers are used only through action goals, although they have a command topic.
    """

    def __init__(self, controllers: Sequence[Controller]) -> None:
        self._controllers = controllers
        self._every_tick = [controller for controller in controllers if controller.every_tick]
        self.count = CommandCount()
        self.awaited: list[Controller] = []
        self.has_bystanders = False  # A controller that is not awaited has a publisher or a client.
        self.were_withheld = False  # The user's node is idle, and has sent no command in the current tick.

    def controllers_to_await(self) -> list[Controller]:
        """Return the controllers that must receive a command in each period of the user's timer.

        The result depends on which nodes are in the ROS graph now.
        """
        return self._every_tick if any(x.publishers() if x.topics else x.clients() for x in self._every_tick) else []

    def unused(self) -> list[Controller]:
        """Return the controllers that need a command in each timer period, but have no publisher or action client."""
        return [controller for controller in self.controllers_to_await() if not _is_used(controller)]

    def can_be_answered(self, in_run: bool) -> bool:
        """Return whether the ROS graph has nodes that could send all the commands that each timer period needs."""
        if self.controllers_to_await():
            return not self.unused()
        return any(map(_is_used, self._every_tick if in_run and self._every_tick else self._controllers))

    def look_for_bystanders(self) -> None:
        """Record in `has_bystanders` whether any node commands a controller that the sim does not wait for."""
        self.has_bystanders = any(_is_used(x) for x in self._controllers if x not in self.awaited)

    def missing(self) -> list[Controller]:
        """Return the controllers that still need a command in the current period of the user's timer.

        A controller that is following a trajectory goal needs none.
        """
        return [x for x in self.awaited if not (x in self.count.answered or (x.has_goal and x.topics))]

    def have_begun(self) -> bool:
        """Return whether at least one of the commands that the sim waits for in this timer period has arrived."""
        return len(self.missing()) < len(self.awaited)

    def are_complete(self) -> bool:
        """Return whether all the commands that the sim waits for in this timer period have arrived."""
        return not self.missing()

    def is_robot_busy(self) -> bool:
        """Return whether any controller has received a command in this timer period, or has an active action goal."""
        return bool(self.count.answered) or any(controller.has_goal for controller in self._controllers)

    def close_tick(self) -> None:
        """End the current period of the user's timer, and forget which controllers received a command in it."""
        self.count.close_turn()
        self.were_withheld = False


def _is_used(controller: Controller) -> bool:
    return bool(controller.publishers() or controller.clients())
