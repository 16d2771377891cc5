"""Tracks which controllers a tick (one period of the user's timer) waits for, and which have had their command."""

from collections.abc import Sequence

from ...robot.command_count import CommandCount
from ..controllers.base import Controller


class TickAnswers:
    """Tracks the commands that have arrived in the open tick, which is the current period of the user's timer.

    A tick waits for one command on each controller that has `every_tick`. If those controllers have action clients but
    no publisher, it waits for none.
    """

    def __init__(self, controllers: Sequence[Controller]) -> None:
        self._controllers = controllers
        self._every_tick = [controller for controller in controllers if controller.every_tick]
        self.count = CommandCount()
        self.awaited: list[Controller] = []
        self.has_bystanders = False  # A controller that is not awaited has a publisher or a client.
        self.were_withheld = False  # The user's node is idle, and has not answered the open tick.

    def controllers_to_await(self) -> list[Controller]:
        """Return the controllers whose commands each timer tick must wait for, given the current ROS graph."""
        return self._every_tick if any(x.publishers() if x.topics else x.clients() for x in self._every_tick) else []

    def unused(self) -> list[Controller]:
        """Return the controllers whose commands each timer tick must wait for, but that no node commands."""
        return [controller for controller in self.controllers_to_await() if not _is_used(controller)]

    def can_be_answered(self, in_run: bool) -> bool:
        """Return whether the ROS graph has nodes that could send all the commands that a timer tick waits for."""
        if self.controllers_to_await():
            return not self.unused()
        return any(map(_is_used, self._every_tick if in_run and self._every_tick else self._controllers))

    def look_for_bystanders(self) -> None:
        """Record in `has_bystanders` whether any node commands a controller that the sim does not wait for."""
        self.has_bystanders = any(_is_used(x) for x in self._controllers if x not in self.awaited)

    def missing(self) -> list[Controller]:
        """Return the awaited controllers that have no command for this tick and no running trajectory goal."""
        return [x for x in self.awaited if not (x in self.count.answered or (x.has_goal and x.topics))]

    def have_begun(self) -> bool:
        """Return whether at least one of the awaited controllers has received its command for this tick."""
        return len(self.missing()) < len(self.awaited)

    def are_complete(self) -> bool:
        """Return whether every awaited controller has received its command for this tick."""
        return not self.missing()

    def is_robot_busy(self) -> bool:
        """Return whether any controller has had a command in this tick, or is working on a goal."""
        return bool(self.count.answered) or any(controller.has_goal for controller in self._controllers)

    def close_tick(self) -> None:
        """Forget which controllers received a command in the timer tick that has just ended."""
        self.count.close_turn()
        self.were_withheld = False


def _is_used(controller: Controller) -> bool:
    return bool(controller.publishers() or controller.clients())
