"""A node that publishes messages which are bytes already, and that says each warning once."""

from collections.abc import Callable, Iterable

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosidl_runtime_py.utilities import get_message

from lidar_sim_ros.io.messages.clouds import CLOUD_TYPE
from lidar_sim_ros.io.messages.serialization import Message, Topic

STEADY = Clock(clock_type=ClockType.STEADY_TIME)  # for timers that must run while simulated time stands still
LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
CLOUD_QUEUE = 20  # scans; with a plain depth, ROS makes a topic reliable
SMALL_QUEUE = 200
MOST_REMEMBERED = 1000  # warnings


class BaseNode(Node):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.is_finished = False  # the process then exits, and the launch with it
        self._read_clock: Callable[[], int] = lambda: self.get_clock().now().nanoseconds
        self._warned: dict[str, None] = {}
        self._outlets: dict[Topic, Publisher] = {}

    def start(self) -> None:
        """Subscribe and start the timers, once all nodes of the process are connected."""

    def now_ns(self) -> int:
        return self._read_clock()

    def take_time_from(self, read_clock: Callable[[], int]) -> None:
        """Read a clock of this process in place of /clock, whose messages each cost the executor a round."""
        self._read_clock = read_clock
        for subscription in list(self.subscriptions):
            if subscription.topic_name == "/clock":
                self.destroy_subscription(subscription)

    def advertise(self, topic: Topic) -> Publisher:
        """Done early, this gives subscribers time to find a topic before its first message."""
        if topic not in self._outlets:
            qos = QoSProfile(
                depth=CLOUD_QUEUE if topic.kind == CLOUD_TYPE else SMALL_QUEUE,
                durability=DurabilityPolicy.TRANSIENT_LOCAL if topic.latched else DurabilityPolicy.VOLATILE,
            )
            self._outlets[topic] = self.create_publisher(get_message(topic.kind), topic.name, qos)
        return self._outlets[topic]

    def is_heard(self, topic: Topic) -> bool:
        return topic in self._outlets and self._outlets[topic].get_subscription_count() > 0

    def send(self, messages: Iterable[Message]) -> None:
        for topic, _, raw in messages:
            self.advertise(topic).publish(bytes(raw))

    def warn_once(self, message: str, subject: str = "") -> None:
        """Say a thing once, or once for its `subject` until that is `resolved`."""
        if (key := subject or message) not in self._warned:
            self.get_logger().warning(message)
            self._warned[key] = None
            if len(self._warned) > MOST_REMEMBERED:
                del self._warned[next(iter(self._warned))]

    def has_warned(self, subject: str) -> bool:
        return subject in self._warned

    def resolved(self, subject: str) -> None:
        self._warned.pop(subject, None)
