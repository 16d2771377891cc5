"""Wraps an rclpy node, and defines the topics through which this package's nodes communicate."""

import copy
import time
import uuid
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.action import ActionClient, ActionServer
from rclpy.event_handler import PublisherEventCallbacks, SubscriptionEventCallbacks
from rclpy.executors import SingleThreadedExecutor, TimeoutException, TimeoutObject
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from rclpy.subscription import Subscription
from std_msgs.msg import String

from .. import msg
from ..core.episode.records import Outcome
from .parameters import Value, from_parameters
from .transport import configure_dds

HEARTBEAT_S = 0.5
LONGEST_SPIN_S = 0.25
# The first heartbeats are lost if DDS has not matched yet, and a run waits for one, so they start at a faster rate.
FIRST_HEARTBEAT_S = 0.05

type MessageInfo = dict[str, int]  # What rclpy passes beside a message: times in nanoseconds, and sequence numbers.


def latched(depth: int = 1) -> QoSProfile:
    """Return a QoS profile with which a late subscriber still receives the last `depth` messages."""
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


@dataclass(frozen=True)
class Topic:
    """Describes a topic by its name, its message class, and a QoS profile or a queue depth."""

    name: str
    type: type
    qos: QoSProfile | int = 10


# These topics are reliable but KEEP_LAST, so a stalled viewer loses messages and blocks nobody. The depth is well above
# the number of steps by which a sim may run ahead of a recorder, so a recorder loses no message.
DESCRIPTION = Topic("description", msg.SimDescription, latched())
OBSERVATION = Topic("observation", msg.Observation, QoSProfile(depth=64))
ACTION = Topic("action", msg.ActionChunk, QoSProfile(depth=64))
# A chunk that is sent before its publisher has matched a bag writer would miss the bag. So the sim republishes each
# chunk on this latched topic.
ACCEPTED = Topic("accepted_action", msg.ActionChunk, latched(64))
BATCH = Topic("batch", msg.Batch, latched())
EPISODE = Topic("episode", msg.Episode, latched(4))
PROGRESS = Topic("progress", msg.Progress, QoSProfile(depth=64))
QUEUED = Topic("queued", msg.Queued)
WANTED_AGENT = Topic("wanted_agent", String, 1)  # The name of the agent that a job asks a policy node to load.
STATUS = Topic("status", msg.Status, QoSProfile(depth=8))
# The sim's services that stop an episode, by the outcome that each gives it.
CONTROLS = {Outcome.ENDED: "end_episode", Outcome.DISCARDED: "discard_episode", Outcome.REDO: "redo_episode"}


class RosNode:
    """Wraps an rclpy node with its own context and executor.

    It keeps DDS on this machine by default, and installs no signal handler. `arguments` is a ROS command line.
    """

    def __init__(self, name: str, arguments: Sequence[str] = (), namespace: str | None = None) -> None:
        configure_dds()
        self._context = _new_context(arguments)
        self.rclpy_node = rclpy.create_node(name, context=self._context, namespace=namespace, enable_rosout=False)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.rclpy_node)
        self.instance_id = _new_instance_id(self.rclpy_node)
        self._siblings: list[RosNode] = []
        self.started_at = time.monotonic()
        self.running = True  # A signal handler clears this. Loops check it, so that no write is interrupted halfway.

    @property
    def namespace(self) -> str:
        """Return the node's namespace, after any remapping."""
        return str(self.rclpy_node.get_namespace())

    def sibling(self, namespace: str) -> "RosNode":
        """Create a node of the same name in another namespace, which shares this node's DDS participant.

        The new node spins and closes together with this node.
        """
        sibling = copy.copy(self)
        sibling.rclpy_node = rclpy.create_node(
            self.rclpy_node.get_name(),
            context=self._context,
            namespace=namespace,
            use_global_arguments=False,
            enable_rosout=False,
            start_parameter_services=False,
        )
        sibling.instance_id = _new_instance_id(sibling.rclpy_node)
        self._executor.add_node(sibling.rclpy_node)
        self._siblings.append(sibling)
        return sibling

    def in_domain(self, domain_id: int) -> "RosNode":
        """Return a node with this node's name and namespace in the given ROS domain.

        If this node is already in that domain, return this node. Otherwise create a new one, which spins and closes
        together with this node.
        """
        if domain_id == self._context.get_domain_id():
            return self
        other = copy.copy(self)
        other._context, other._siblings = _new_context((), domain_id), []
        other.rclpy_node = rclpy.create_node(
            self.rclpy_node.get_name(), context=other._context, namespace=self.namespace, enable_rosout=False
        )
        self._executor.add_node(other.rclpy_node)
        self._siblings.append(other)
        return other

    def config[T](self, config_class: type[T]) -> T:
        """Declare the fields of a config dataclass as ROS parameters, and return an instance with their values."""

        def declare(name: str) -> Value | None:
            descriptor = ParameterDescriptor(dynamic_typing=True, read_only=True)
            return self.rclpy_node.declare_parameter(name, None, descriptor).value

        return from_parameters(config_class, declare)

    # rclpy's default QoS warnings are turned off, because each adds an entity to every wait and so slows every step.
    def publisher(self, topic: Topic, namespace: str = "") -> Publisher:
        """Create a publisher for a topic in the given namespace, or by default in the node's own namespace."""
        name, events = inside(namespace, topic.name), PublisherEventCallbacks(use_default_callbacks=False)
        return self.rclpy_node.create_publisher(topic.type, name, topic.qos, event_callbacks=events)

    def subscribe(self, topic: Topic, callback: Callable[..., None], namespace: str = "") -> Subscription:
        """Subscribe to a topic in the given namespace, or by default in the node's own namespace.

        The callback may take a `MessageInfo` as its second argument.
        """
        name, events = inside(namespace, topic.name), SubscriptionEventCallbacks(use_default_callbacks=False)
        return self.rclpy_node.create_subscription(topic.type, name, callback, topic.qos, event_callbacks=events)

    def subscribe_to_any_reliability(self, name: str, kind: type, callback: Callable[..., None]) -> str:
        """Subscribe to both reliable and best-effort publishers, and return the topic's fully qualified name.

        The callback gets each message once. A single best-effort subscription would match both kinds of publisher, but
        would lose the messages that a reliable publisher has to send again.
        """
        taken: deque[tuple[int, int]] = deque(maxlen=64)

        def take_once(message: object, info: MessageInfo) -> None:
            identity = info["source_timestamp"], info["publication_sequence_number"]
            if identity not in taken:
                taken.append(identity)
                callback(message, info)

        for reliability in (ReliabilityPolicy.RELIABLE, ReliabilityPolicy.BEST_EFFORT):
            subscription = self.subscribe(Topic(name, kind, QoSProfile(depth=10, reliability=reliability)), take_once)
        return str(subscription.topic_name)

    def call_soon(self, callback: Callable[[], None]) -> None:
        """Schedule a callback to run in a later spin of the executor."""
        self._executor.create_task(callback)

    def spin(self, seconds: float) -> None:
        """Run one ROS callback, and wait at most `seconds` for one to become ready."""
        self._executor.spin_once(seconds)

    def spin_all(self, seconds: float) -> None:
        """Run every ROS callback that is ready, and wait at most `seconds` for the first to become ready.

        The cost of an executor wait grows with the number of topics, so a node with many sims cannot afford one wait
        for each message.
        """
        # Reuse one timeout object, because a different object would make rclpy start a new wait.
        timeout, deadline = TimeoutObject(seconds), None
        with suppress(TimeoutException):
            while deadline is None or time.monotonic() < deadline:
                handler, _, _ = self._executor.wait_for_ready_callbacks(timeout)
                timeout.timeout, deadline = 0.0, deadline or time.monotonic() + LONGEST_SPIN_S
                handler()
                handler.result()  # This raises any exception that the callback raised.

    def linger(self, seconds: float) -> None:
        """Run callbacks for this long, or until the node is told to stop."""
        deadline = time.monotonic() + seconds
        while self.running and (left := deadline - time.monotonic()) > 0:
            self.spin(min(left, 0.1))

    def status(self, role: str, **fields: object) -> msg.Status:
        """Return a heartbeat message with this node's instance id and uptime, and the given fields."""
        uptime_s = time.monotonic() - self.started_at
        return msg.Status(role=role, instance_id=self.instance_id, uptime_s=uptime_s, **fields)

    def close(self) -> None:
        """Destroy this node and the nodes created from it, and shut down their contexts."""
        self._executor.shutdown()
        for node in (self, *self._siblings):
            node.rclpy_node.destroy_node()
            # `destroy_node` leaves action clients and servers alive, and with them the DDS participant.
            for action in list(node.rclpy_node.waitables):
                if isinstance(action, ActionClient | ActionServer):
                    action.destroy()
        for context in {node._context for node in (self, *self._siblings)}:
            context.try_shutdown()
            context.destroy()


def _new_context(arguments: Sequence[str], domain_id: int | None = None) -> rclpy.Context:
    context = rclpy.Context()
    # Nothing is logged through ROS, because its log file would need a writable home folder.
    arguments = ["--ros-args", "--disable-external-lib-logs", "--", *arguments]
    rclpy.init(args=arguments, context=context, domain_id=domain_id, signal_handler_options=SignalHandlerOptions.NO)
    return context


def _new_instance_id(node: Node) -> str:
    return f"{node.get_fully_qualified_name()}#{uuid.uuid4().hex[:8]}"


def inside(namespace: str, name: str) -> str:
    """Return a topic or service name under a namespace. With an empty namespace, the name stays relative."""
    return f"{namespace.rstrip('/')}/{name}" if namespace else name


class Every:
    """Limits how often something happens: calling an instance returns true at most once in each period."""

    def __init__(self, seconds: float, at_first: float | None = None) -> None:
        """Set the period to `seconds`.

        If `at_first` is given, the first period has that length instead. Each later period is twice as long as the one
        before, up to `seconds`.
        """
        self._seconds, self._period, self._next = seconds, at_first or seconds, 0.0

    def __call__(self) -> bool:
        """Return whether the period has passed, and if so, begin the next period."""
        now = time.monotonic()
        if now < self._next:
            return False
        self._next, self._period = now + self._period, min(2 * self._period, self._seconds)
        return True
