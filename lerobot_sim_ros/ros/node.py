"""One rclpy node with its own context and executor, and the topics of the contract."""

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
from .parameters import Value, from_parameters
from .transport import configure_dds

HEARTBEAT_S = 0.5
LONGEST_SPIN_S = 0.25
FIRST_HEARTBEAT_S = 0.05  # the first beats are lost if DDS has not matched yet, and a run waits for one

type MessageInfo = dict[str, int]  # what rclpy passes beside a message: times in nanoseconds, and sequence numbers


def latched(depth: int = 1) -> QoSProfile:
    """QoS under which a late subscriber still gets the last `depth` messages."""
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


@dataclass(frozen=True)
class Topic:
    """A relative name, a message class, and a QoS profile or a queue depth."""

    name: str
    type: type
    qos: QoSProfile | int = 10


# Reliable, but KEEP_LAST: a stalled viewer loses messages and stalls nobody. The depth is well over a
# recorder's window, so a recorder loses none.
DESCRIPTION = Topic("description", msg.SimDescription, latched())
OBSERVATION = Topic("observation", msg.Observation, QoSProfile(depth=64))
ACTION = Topic("action", msg.ActionChunk, QoSProfile(depth=64))
# A chunk sent before its publisher has matched a bag writer would miss the bag. The sim's echo is latched.
ACCEPTED = Topic("accepted_action", msg.ActionChunk, latched(64))
BATCH = Topic("batch", msg.Batch, latched())
EPISODE = Topic("episode", msg.Episode, latched(4))
PROGRESS = Topic("progress", msg.Progress, QoSProfile(depth=64))
QUEUED = Topic("queued", msg.Queued)
WANTED_AGENT = Topic("wanted_agent", String, 1)  # by its name, from a job to a policy node that has several
STATUS = Topic("status", msg.Status, QoSProfile(depth=8))


class RosNode:
    """Keeps DDS on this machine, and installs no signal handler. `arguments` is a ROS command line."""

    def __init__(self, name: str, arguments: Sequence[str] = (), namespace: str | None = None) -> None:
        configure_dds()
        self._context = _new_context(arguments)
        self.rclpy_node = rclpy.create_node(name, context=self._context, namespace=namespace, enable_rosout=False)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.rclpy_node)
        self.instance_id = _new_instance_id(self.rclpy_node)
        self._siblings: list[RosNode] = []
        self.started_at = time.monotonic()
        self.running = True  # cleared by a signal; loops end on it, so that nothing is torn off in mid-write

    @property
    def namespace(self) -> str:
        """After any remapping."""
        return str(self.rclpy_node.get_namespace())

    def sibling(self, namespace: str) -> "RosNode":
        """The same node in another namespace. It shares this one's DDS participant, and spins and ends with it."""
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
        """A node like this one in a ROS domain, which spins and ends with it. In its own domain, it is this one."""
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
        """Declare the fields of a config dataclass as parameters, and read them."""

        def declare(name: str) -> Value | None:
            descriptor = ParameterDescriptor(dynamic_typing=True, read_only=True)
            return self.rclpy_node.declare_parameter(name, None, descriptor).value

        return from_parameters(config_class, declare)

    # rclpy's default QoS warnings each add an entity to every wait, and so to the cost of every step.
    def publisher(self, topic: Topic, namespace: str = "") -> Publisher:
        """In this namespace, or by default the node's own."""
        name, events = inside(namespace, topic.name), PublisherEventCallbacks(use_default_callbacks=False)
        return self.rclpy_node.create_publisher(topic.type, name, topic.qos, event_callbacks=events)

    def subscribe(self, topic: Topic, callback: Callable[..., None], namespace: str = "") -> Subscription:
        """In this namespace, or by default the node's own. A callback may take a `MessageInfo` too."""
        name, events = inside(namespace, topic.name), SubscriptionEventCallbacks(use_default_callbacks=False)
        return self.rclpy_node.create_subscription(topic.type, name, callback, topic.qos, event_callbacks=events)

    def subscribe_to_any_reliability(self, name: str, kind: type, callback: Callable[..., None]) -> str:
        """Take each message once, from reliable and best-effort publishers. Returns the topic's full name.

        A best-effort subscription would match both, but lose messages that a reliable publisher sends again.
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
        """Run it in a later spin."""
        self._executor.create_task(callback)

    def spin(self, seconds: float) -> None:
        """Run one callback, waiting for one for at most this long."""
        self._executor.spin_once(seconds)

    def spin_all(self, seconds: float) -> None:
        """Run every callback that is ready, waiting for one for at most this long.

        Each wait takes time for each topic, so a node with many sims cannot afford one for each message.
        """
        timeout, deadline = TimeoutObject(seconds), None  # another object would make rclpy wait anew
        with suppress(TimeoutException):
            while deadline is None or time.monotonic() < deadline:
                handler, _, _ = self._executor.wait_for_ready_callbacks(timeout)
                timeout.timeout, deadline = 0.0, deadline or time.monotonic() + LONGEST_SPIN_S
                handler()
                handler.result()  # raises what the callback raised

    def linger(self, seconds: float) -> None:
        """Run callbacks for this long, or until the node is told to stop."""
        deadline = time.monotonic() + seconds
        while self.running and (left := deadline - time.monotonic()) > 0:
            self.spin(min(left, 0.1))

    def status(self, role: str, **fields: object) -> msg.Status:
        """This node's heartbeat."""
        uptime_s = time.monotonic() - self.started_at
        return msg.Status(role=role, instance_id=self.instance_id, uptime_s=uptime_s, **fields)

    def close(self) -> None:
        """Leave the ROS graph."""
        self._executor.shutdown()
        for node in (self, *self._siblings):
            node.rclpy_node.destroy_node()
            for action in list(node.rclpy_node.waitables):  # which that leaves, and with them the participant
                if isinstance(action, ActionClient | ActionServer):
                    action.destroy()
        for context in {node._context for node in (self, *self._siblings)}:
            context.try_shutdown()
            context.destroy()


def _new_context(arguments: Sequence[str], domain_id: int | None = None) -> rclpy.Context:
    context = rclpy.Context()
    # Nothing is logged through ROS, whose log file would need a home folder that can be written.
    arguments = ["--ros-args", "--disable-external-lib-logs", "--", *arguments]
    rclpy.init(args=arguments, context=context, domain_id=domain_id, signal_handler_options=SignalHandlerOptions.NO)
    return context


def _new_instance_id(node: Node) -> str:
    return f"{node.get_fully_qualified_name()}#{uuid.uuid4().hex[:8]}"


def inside(namespace: str, name: str) -> str:
    """A name in a namespace; with none, relative to the node's own."""
    return f"{namespace.rstrip('/')}/{name}" if namespace else name


class Every:
    """True when called, at most once in a period."""

    def __init__(self, seconds: float, at_first: float | None = None) -> None:
        """With `at_first`, the period starts at that many seconds and doubles until it is `seconds`."""
        self._seconds, self._period, self._next = seconds, at_first or seconds, 0.0

    def __call__(self) -> bool:
        """Whether the period has passed. If so, the next one begins."""
        now = time.monotonic()
        if now < self._next:
            return False
        self._next, self._period = now + self._period, min(2 * self._period, self._seconds)
        return True
