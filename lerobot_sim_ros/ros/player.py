"""Publishes recorded episodes on a sim's live topics. Once it has begun, nothing can slow it down."""

import time
from dataclasses import replace

from ..records import Description, Episode, Observation
from . import convert
from .session import DESCRIPTION, EPISODE, OBSERVATION, PROGRESS, Session
from .standard_topics import StandardTopics
from .transport import claim_namespace

DISCOVERY_S = 2.0  # for running subscribers to find this node, and to take the last messages
RECORDER_START_S = 30.0  # for a waiting recorder to open its dataset, which it can only once it has the description


class Player:
    def __init__(self, namespace: str, rate: float) -> None:
        self._claim = claim_namespace(namespace)
        self._session, self._rate = Session("player", namespace=namespace), rate
        self._publishers = {topic.name: self._session.publisher(topic) for topic in (DESCRIPTION, OBSERVATION, EPISODE)}
        self._description: Description | None = None
        self._stamp_ns, self._next_at = 0, 0.0

    def describe(self, description: Description) -> None:
        if self._description is None or self._description.to_json() != description.to_json():
            self._description = replace(description, instance_id=self._session.instance_id, run_id="")
            self._standard = StandardTopics(self._session, description, lambda _: None)
            self._publishers["description"].publish(convert.description_message(self._description))
            self._session.linger(DISCOVERY_S)
            self._await_recorders()

    def _await_recorders(self) -> None:
        ready: set[str] = set()
        reports = self._session.subscribe(PROGRESS, lambda report: ready.add(report.instance_id))
        deadline = time.monotonic() + RECORDER_START_S
        while len(ready) < self._session.node.count_publishers(reports.topic_name) and time.monotonic() < deadline:
            self._session.spin(0.1)
        self._session.node.destroy_subscription(reports)

    def play(self, observation: Observation) -> None:
        assert self._description is not None
        period = 1 / self._description.fps
        time.sleep(max(0.0, self._next_at - time.monotonic()))
        self._next_at = max(self._next_at, time.monotonic() - period) + period / self._rate
        self._stamp_ns += round(period * 1e9)
        observation = replace(observation, stamp_ns=self._stamp_ns)
        self._publishers["observation"].publish(convert.observation_message(observation))
        self._standard.publish(observation)

    def end(self, episode: Episode) -> None:
        self._publishers["episode"].publish(convert.episode_message(episode))

    def close(self) -> None:
        self._session.linger(DISCOVERY_S)
        self._session.close()
        self._claim.close()
