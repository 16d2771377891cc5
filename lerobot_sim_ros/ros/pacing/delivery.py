"""Publishes the sensor topics in such an order that the user's node has all of a step's data before it acts."""

from collections.abc import Collection, Iterable

from ...core.episode.records import Observation
from ..sensors.topics import StandardTopics
from .barrier import Barrier, Condition
from .work import Work

SLOWEST_CALLBACK_S = 20.0


class Delivery:
    """Publishes the sensor data for one cycle of the user's node, so that the node has all of it before it acts.

    The user's node may send its command from the callback of one sensor topic instead of from a timer. That topic,
    called the trigger, is then published last.
    """

    def __init__(self, topics: StandardTopics, barrier: Barrier) -> None:
        self._topics, self._barrier = topics, barrier
        # The topic in whose callback the node acts, if any. It then acts before `/clock` has advanced.
        self.trigger = ""

    def deliver(self, observation: Observation, cameras: Collection[str], wait: Iterable[float] = ()) -> Work[bool]:
        """Publish the sensor data, and return whether the user's node confirmed that it has processed the data.

        If the node sends its command from the callback of one topic, that topic is published last, and is not
        confirmed. `wait` is a non-blocking wait that runs just before that last topic, and so before the node can act.
        """
        self._topics.publish(observation, cameras, skip=self.trigger)
        is_confirmed = yield from self._barrier.cross()
        yield from wait
        if self.trigger:
            self._topics.publish_one(self.trigger, observation, cameras)
        return is_confirmed

    def introduce(self, observation: Observation, cameras: Collection[str], has_acted: Condition) -> Work[bool]:
        """Publish the sensor topics one at a time to a new node, to find out which topic makes it send a command.

        Return whether the node confirmed that it has processed the messages. Any order is safe here, because a new node
        has no older sensor data that it could act on.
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
