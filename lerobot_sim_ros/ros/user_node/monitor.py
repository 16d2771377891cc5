"""Checks that the user's nodes are reset between episodes, and that they stay alive until each episode ends."""

from ...core.episode.caveats import NOT_RESET
from ...core.episode.records import Observation
from ...robot.model import Robot
from ...sim.episode.machine import EpisodeMachine
from .. import graph
from ..node import OBSERVATION, RosNode, inside
from ..pacing.barrier import Barrier
from ..pacing.base import Pacing
from ..pacing.work import POLL_S, WallClock, Work
from ..sensors.topics import StandardTopics
from .supervisor import Supervisor

JOY = "sensor_msgs/msg/Joy"
NOTABLE_SILENCE_S = 2.0


class NodeMonitor:
    """Checks that the user's nodes are reset between episodes, and do not crash during an episode.

    It covers the nodes that command the sim, and the nodes upstream of them that subscribe to the sim's sensors.
    """

    def __init__(
        self,
        node: RosNode,
        machine: EpisodeMachine,
        robot: Robot,
        topics: StandardTopics,
        pacing: Pacing,
        supervisor: Supervisor | None,
    ) -> None:
        self._node, self._machine, self._robot = node, machine, robot
        self._topics, self._pacing, self._supervisor = topics, pacing, supervisor
        self._is_realtime = robot.description.mode == "realtime"
        self._barrier = Barrier(node, WallClock(machine.clock))
        # The nodes whose crash would not stall the episode, and so could go unnoticed, by DDS participant.
        self._watched: dict[bytes, graph.Endpoint] = {}
        self._asked: set[str] = set()
        self._confirmation: Work[None] | None = None

    def on_step(self, observation: Observation) -> None:
        """Check that the user's nodes are alive at an episode's start and end, and that they will be reset after it."""
        if observation.step == 0:
            self._watched, self._confirmation = {}, None
        if observation.step == 1:
            self.poll_graph()
        if observation.time_step.done:
            self._note_reset()
            self.poll_graph()
            if self._is_realtime and self._watched and self._machine.current and not self._has_succeeded():
                self._note_silence()
                self._confirmation = self._await_sign_of_life(self._machine.clock() - 1 / self._robot.description.fps)

    def poll_graph(self) -> None:
        """End the episode without a score or a retry if one of the user's nodes has left the ROS graph.

        A crash must never be scored as a failure at the task.
        """
        if not (self._machine.current and self._machine.current.step) or self._has_succeeded():
            return
        self._watch()
        if gone := self._gone():
            self._machine.stop_without_retry(
                f"{graph.node_names(gone)} ended or crashed in mid-episode, so the episode is not scored. "
                "A node must keep running until the run ends."
            )

    def may_end(self) -> bool:
        """Return whether the episode can be scored now.

        The result is false while the sim is still checking that the user's nodes were alive at the last step.
        """
        return self._confirmation is None or next(self._confirmation, None) is None

    def _endpoints(self) -> list[graph.Endpoint]:
        commanders = graph.without_known_observers(self._pacing.commanders())
        before = {name for stage in graph.with_sources(self._node, commanders) for name in stage}
        return commanders + [x for x in self._topics.readers() + self._observers() if graph.node_name(x) in before]

    def _observers(self) -> list[graph.Endpoint]:
        return graph.subscribers(self._node, [inside(self._node.namespace, OBSERVATION.name)])

    def _watch(self) -> None:
        awaited = graph.participants(self._pacing.awaited())
        # The node's name may have become known since, and show that it is only a tool such as RViz.
        for participant in graph.participants(self._pacing.commanders()):
            self._watched.pop(participant, None)
        self._watched |= {owner: x for x in self._endpoints() for owner in graph.participants([x]) - awaited}
        if self._is_realtime and (names := graph.names(self._watched.values())) != self._asked:
            self._asked = names
            self._barrier.select_nodes_by_name([names])

    def _gone(self) -> list[graph.Endpoint]:
        if not self._watched:
            return []
        logs = graph.publishers(self._node, ["/rosout", "/parameter_events"])
        present = graph.participants(logs + self._pacing.commanders() + self._topics.readers() + self._observers())
        return [endpoint for participant, endpoint in self._watched.items() if participant not in present]

    def _has_succeeded(self) -> bool:
        return self._machine.log is not None and self._machine.log.has_succeeded

    def _await_sign_of_life(self, since: float) -> Work[None]:
        """Wait for proof that the user's nodes are alive, since a killed node stays in the ROS graph for a while.

        The proof is a new command, a service response, or staying in the graph for longer than a killed node would.
        """
        deadline, is_alone = self._machine.clock() + graph.LEASE_S, len(self._watched) == 1

        def has_commanded() -> bool:
            return is_alone and self._pacing.last_command_at >= since

        while not has_commanded() and (left_s := deadline - self._machine.clock()) > 0:
            if (yield from self._barrier.cross(left_s, unless=has_commanded)):
                break
            yield POLL_S
        if not has_commanded():
            self.poll_graph()

    def _note_silence(self) -> None:
        assert self._machine.log is not None
        *earlier, last = self._machine.log.silences
        if last > max(NOTABLE_SILENCE_S * self._robot.description.fps, 2 * max(earlier, default=0)):
            self._machine.add_caveat(
                "The node stopped commanding long before the episode's end. Did one of its threads crash?"
            )

    def _note_reset(self) -> None:
        agents = graph.participants(x for x in self._endpoints() if x.topic_type != JOY)
        is_told = bool(self._robot.profile.reset_service or agents & graph.participants(self._topics.start_readers()))
        if self._supervisor and self._supervisor.decide_on_restart(is_told):
            return
        # Each message on `observation` names its episode, so a subscriber can tell when a new episode begins.
        if agents and not (is_told or agents & graph.participants(self._observers())):
            self._machine.add_caveat(NOT_RESET)
