"""Delivers sensor data to the user's node in an order that ensures that it has all of it before it acts."""

from collections.abc import Collection, Iterable

from ...core.episode.records import Observation
from ..sensors.topics import StandardTopics
from .barrier import Barrier, Condition
from .work import Work

SLOWEST_CALLBACK_S = 20.0


class Delivery:
    """Publishes one timer tick's sensor data so that the user's node has all of it before it acts.

    A node may act in the callback of one sensor instead of on a timer. That trigger topic is then published last.
    """

    def __init__(self, topics: StandardTopics, barrier: Barrier) -> None:
        self._topics, self._barrier = topics, barrier
        # The topic in whose callback the node acts, if any. It then acts before `/clock` has advanced.
        self.trigger = ""

    def deliver(self, observation: Observation, cameras: Collection[str], wait: Iterable[float] = ()) -> Work[bool]:
        """Publish the sensor data, and return whether the user's node confirmed that it has processed it.

        `wait` runs before the trigger topic is published, and so before the node can act.
        """
        self._topics.publish(observation, cameras, skip=self.trigger)
        is_confirmed = yield from self._barrier.cross()
        yield from wait
        if self.trigger:
            self._topics.publish_one(self.trigger, observation, cameras)
        return is_confirmed

    def introduce(self, observation: Observation, cameras: Collection[str], has_acted: Condition) -> Work[bool]:
        """Publish the sensor topics one at a time to a new node, to find out which topic triggers its command.

        Return whether the node confirmed that it has processed them. A new node has no older data, so it cannot act on
        anything stale.
        """
        if self.trigger or not (yield from self._barrier.cross()):
            return (yield from self.deliver(observation, cameras))
        self._topics.publish_scene(observation)
        is_confirmed = True
        for name in self._topics.subscribed():
            had_acted = has_acted()
            self._topics.publish_one(name, observation, cameras)
            is_confirmed = yield from self._barrier.cross(SLOWEST_CALLBACK_S, unless=has_acted)
            if has_acted() and not had_acted:
                self.trigger = name
        return is_confirmed
