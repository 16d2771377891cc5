"""Publishes recorded episodes on a sim's live topics. Once playback has begun, no subscriber can slow it down."""

import time
from dataclasses import replace
from typing import override

from ..core.episode.description import Description
from ..core.episode.records import Observation
from ..jobs.replay_outputs import Output
from ..results.records import ReplayResult
from ..robot.model import Robot
from ..storage.bags.contents import Bag, BagEpisode
from . import convert
from .node import DESCRIPTION, EPISODE, OBSERVATION, PROGRESS, RosNode
from .sensors.frames import Frames
from .sensors.topics import StandardTopics
from .transport import choose_network, claim_namespace

DISCOVERY_S = 2.0  # The time for running subscribers to discover this node, and to receive its last messages.
# The time for a waiting recorder to open its dataset, which it can do only once it has the description.
RECORDER_START_S = 30.0


class Player(Output):
    """Publishes replayed episodes on a sim's live topics, at `rate` seconds of sim time per second."""

    takes_interleaved_steps = False

    def __init__(self, bag: Bag, namespace: str, rate: float, network: bool) -> None:
        choose_network(network)
        self._bag = bag
        self._claim = claim_namespace(namespace)
        self._node, self._rate = RosNode("player", namespace=namespace), rate
        self._publishers = {topic.name: self._node.publisher(topic) for topic in (DESCRIPTION, OBSERVATION, EPISODE)}
        self._description: Description | None = None
        self._stamp_ns, self._next_at = 0, 0.0

    @override
    def add(self, stored: BagEpisode, observation: Observation) -> None:
        if observation.step == 0:
            self._describe(stored.description)
        self._play(observation)
        if observation.step == stored.steps:
            self._publishers["episode"].publish(convert.episode_message(self._bag.load(stored)))

    @override
    def finish(self, result: ReplayResult) -> ReplayResult:
        self._close()
        return result

    @override
    def abandon(self) -> None:
        self._close()

    def _describe(self, description: Description) -> None:
        if self._description is None or self._description.to_json() != description.to_json():
            self._description = replace(description, instance_id=self._node.instance_id, run_id="")
            self._robot = Robot(description)
            self._standard = StandardTopics(self._node, self._robot, lambda _: None, Frames(), None)
            self._publishers["description"].publish(convert.description_message(self._description))
            self._node.linger(DISCOVERY_S)
            self._await_recorders()

    def _await_recorders(self) -> None:
        ready: set[str] = set()
        reports = self._node.subscribe(PROGRESS, lambda report: ready.add(report.instance_id))
        deadline = time.monotonic() + RECORDER_START_S
        while len(ready) < self._node.rclpy_node.count_publishers(reports.topic_name) and time.monotonic() < deadline:
            self._node.spin(0.1)
        self._node.rclpy_node.destroy_subscription(reports)

    def _play(self, observation: Observation) -> None:
        assert self._description is not None
        period = 1 / self._description.fps
        time.sleep(max(0.0, self._next_at - time.monotonic()))
        self._next_at = max(self._next_at, time.monotonic() - period) + period / self._rate
        self._stamp_ns += round(period * 1e9)
        observation = replace(observation, stamp_ns=self._stamp_ns)
        self._publishers["observation"].publish(convert.observation_message(observation))
        self._robot.observe(observation)
        self._standard.announce(observation)
        self._standard.publish(observation)

    def _close(self) -> None:
        self._node.linger(DISCOVERY_S)
        self._node.close()
        self._claim.close()
