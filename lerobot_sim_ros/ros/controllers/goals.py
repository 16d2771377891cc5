"""Provides a ROS action server that has one active goal at a time, for the emulated controllers."""

from collections.abc import Callable
from typing import Any

from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future

from ...core.episode.messages import Message
from ..node import RosNode

# The result of a finished goal is kept for this long. Each status message lists all goals whose results are kept, so a
# controller that gets a goal in every period of the user's timer needs a shorter time.
RESULT_KEPT_S = 10


class GoalServer:
    """Serves a ROS action with one active goal at a time. A controller calls `finish` between two sim steps.

    `on_goal` returns whether a new goal is accepted, and must finish the previous goal if so. `on_cancel` must finish
    the active goal.
    """

    def __init__(
        self,
        node: RosNode,
        kind: Any,
        name: str,
        on_goal: Callable[[Message], bool],
        on_cancel: Callable[[], None],
        result_kept_s: int = RESULT_KEPT_S,
    ) -> None:
        self._node, self._on_cancel = node, on_cancel
        self._handle: ServerGoalHandle | None = None
        self._results: dict[int, Future] = {}  # The results that have not been sent yet, by the id of the goal handle.
        self._server = ActionServer(
            node.rclpy_node,
            kind,
            name,
            self._await_result,
            callback_group=ReentrantCallbackGroup(),
            goal_callback=lambda goal: GoalResponse.ACCEPT if on_goal(goal) else GoalResponse.REJECT,
            handle_accepted_callback=self._start,
            cancel_callback=self._on_cancel_request,
            result_timeout=result_kept_s,
        )

    @property
    def is_active(self) -> bool:
        """Return whether a goal has been accepted and has not finished yet."""
        return self._handle is not None

    def report(self, feedback: Message) -> None:
        """Publish feedback for the active goal."""
        assert self._handle is not None
        self._handle.publish_feedback(feedback)

    def finish(self, result: Message, succeeded: bool = False) -> None:
        """Finish the active goal, if there is one. The goal is aborted unless it succeeded or was cancelled."""
        handle, self._handle = self._handle, None
        if handle is None:
            return
        if succeeded:
            handle.succeed()
        elif handle.is_cancel_requested:
            handle.canceled()
        else:
            handle.abort()
        self._results[id(handle)].set_result(result)

    def _start(self, handle: ServerGoalHandle) -> None:
        self._handle = handle
        self._results[id(handle)] = Future(executor=self._node.rclpy_node.executor)
        handle.execute()

    async def _await_result(self, handle: ServerGoalHandle) -> Message:
        result = await self._results[id(handle)]
        del self._results[id(handle)]
        return result

    def _on_cancel_request(self, handle: ServerGoalHandle) -> CancelResponse:
        def cancel() -> None:
            if self._handle is handle:
                self._on_cancel()

        self._node.call_soon(cancel)  # The goal enters the canceling state only after this callback returns.
        return CancelResponse.ACCEPT
