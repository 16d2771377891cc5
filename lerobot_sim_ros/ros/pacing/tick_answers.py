"""Which controllers a tick waits for, and which of them have had their command."""

from collections.abc import Sequence

from ...robot.command_count import CommandCount
from ..controllers.base import Controller


class TickAnswers:
    """Tracks the commands of the open tick.

    A tick waits for one command on each controller that has `every_tick`. If those controllers have action clients
    but no publisher, it waits for none.
    """

    def __init__(self, controllers: Sequence[Controller]) -> None:
        self._controllers = controllers
        self._every_tick = [controller for controller in controllers if controller.every_tick]
        self.count = CommandCount()
        self.awaited: list[Controller] = []
        self.has_bystanders = False  # A controller that is not awaited has a publisher or a client.
        self.were_withheld = False  # The user's node is idle, and has not answered the open tick.

    def controllers_to_await(self) -> list[Controller]:
        """Return the controllers that a tick would wait for, given the nodes that are in the ROS graph now."""
        return self._every_tick if any(x.publishers() if x.topics else x.clients() for x in self._every_tick) else []

    def unused(self) -> list[Controller]:
        """Return the controllers that a tick would wait for, but that no node commands."""
        return [controller for controller in self.controllers_to_await() if not _is_used(controller)]

    def can_be_driven(self, in_run: bool) -> bool:
        """Return whether the ROS graph has nodes that could answer a tick."""
        if self.controllers_to_await():
            return not self.unused()
        return any(map(_is_used, self._every_tick if in_run and self._every_tick else self._controllers))

    def look_for_bystanders(self) -> None:
        """Update `has_bystanders` from the ROS graph."""
        self.has_bystanders = any(_is_used(x) for x in self._controllers if x not in self.awaited)

    def missing(self) -> list[Controller]:
        """Return the awaited controllers that have no command for the open tick. A running trajectory goal is one."""
        return [x for x in self.awaited if not (x in self.count.answered or (x.has_goal and x.topics))]

    def have_begun(self) -> bool:
        """Return whether at least one awaited controller has its command."""
        return len(self.missing()) < len(self.awaited)

    def are_complete(self) -> bool:
        """Return whether every awaited controller has its command."""
        return not self.missing()

    def is_robot_busy(self) -> bool:
        """Return whether any controller has had a command in this tick, or is working on a goal."""
        return bool(self.count.answered) or any(controller.has_goal for controller in self._controllers)

    def close_tick(self) -> None:
        """Forget the commands of the tick that is over."""
        self.count.close_turn()
        self.were_withheld = False


def _is_used(controller: Controller) -> bool:
    return bool(controller.publishers() or controller.clients())
