"""Gives a tick's sensors to the user's node, so that it has them all before it acts."""

from collections.abc import Collection, Iterable

from ...core.episode.records import Observation
from ..sensors.topics import StandardTopics
from .barrier import Barrier, Condition
from .work import Work

SLOWEST_CALLBACK_S = 20.0


class Delivery:
    """A node may act in one sensor's callback, and not on a timer. That sensor then has to come last."""

    def __init__(self, topics: StandardTopics, barrier: Barrier) -> None:
        self._topics, self._barrier = topics, barrier
        self._trigger = ""  # the topic on which the node acts

    @property
    def has_trigger(self) -> bool:
        """Whether the node acts on a sensor, and so before the tick's time is on the clock."""
        return bool(self._trigger)

    def deliver(self, observation: Observation, cameras: Collection[str], wait: Iterable[float] = ()) -> Work[bool]:
        """Returns whether the node has said that it has them. `wait` is work to do before the node may act."""
        self._topics.publish(observation, cameras, but=self._trigger)
        has_them = yield from self._barrier.cross()
        yield from wait
        if self._trigger:
            self._topics.publish_one(self._trigger, observation, cameras)
        return has_them

    def introduce(self, observation: Observation, cameras: Collection[str], has_acted: Condition) -> Work[bool]:
        """The same for a new node, one by one. It has nothing older, so it cannot act on anything out of date."""
        if self._trigger or not (yield from self._barrier.cross()):
            return (yield from self.deliver(observation, cameras))
        self._topics.show_scene(observation)
        has_them = True
        for name in self._topics.subscribed():
            had_acted = has_acted()
            self._topics.publish_one(name, observation, cameras)
            has_them = yield from self._barrier.cross(SLOWEST_CALLBACK_S, unless=has_acted)
            if has_acted() and not had_acted:
                self._trigger = name
        return has_them
