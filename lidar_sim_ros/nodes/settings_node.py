"""A node whose parameters come from settings classes, and whose messages are bytes already."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosidl_runtime_py.utilities import get_message

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.settings import Settings
from lidar_sim_ros.io.messages.clouds import CLOUD_TYPE
from lidar_sim_ros.io.messages.serialization import Message, Topic
from lidar_sim_ros.simulation.options import CONFIG_HELP, ClockSettings, with_config

S = TypeVar("S", bound=Settings)
STEADY = Clock(clock_type=ClockType.STEADY_TIME)  # for timers that must run while simulated time stands still
QUEUE = 20  # scans; with a plain depth, ROS makes a topic reliable
MOST_REMEMBERED = 1000  # warnings


class SettingsNode(Node):
    def __init__(
        self, name: str, fixed: Sequence[type[Settings]], live: Sequence[type[Settings]] = ()
    ) -> None:
        """The `live` settings may change while the node runs."""
        super().__init__(name)
        self._live, self._warned, self._showing = live, dict[str, None](), False
        self._outlets: dict[Topic, Publisher] = {}
        config = self.declare_parameter(
            "config", "", ParameterDescriptor(description=CONFIG_HELP, read_only=True)
        )
        given = {}
        for kind in (*fixed, *live):
            for key, field in kind.model_fields.items():
                # Any type is let in, so that `visibility 200` works as well as 200.0.
                descriptor = ParameterDescriptor(description=field.description, dynamic_typing=True)
                if (value := self.declare_parameter(key, None, descriptor).value) is not None:
                    given[key] = value
        values = with_config(config.value, given)
        self._settings = {kind: kind.pick(values) for kind in (*fixed, *live)}
        if values.get("own_clock") and ClockSettings.pick(values).own_clock:
            self.set_parameters([Parameter("use_sim_time", value=True)])
        self._show_settings()
        self._after_change = self.create_guard_condition(self._show_settings)
        self.add_on_set_parameters_callback(self._change)

    def settings(self, kind: type[S]) -> S:
        return self._settings[kind]  # type: ignore[return-value]

    def check(self, settings: Settings) -> None:
        """Raise InputError for live settings that do not go with the rest."""

    def advertise(self, *topics: Topic) -> None:
        """Done early, this gives subscribers time to find a topic before its first message."""
        for topic in (topic for topic in topics if topic not in self._outlets):
            durability = DurabilityPolicy.TRANSIENT_LOCAL if topic.latched else DurabilityPolicy.VOLATILE
            qos = QoSProfile(depth=QUEUE if topic.kind == CLOUD_TYPE else 200, durability=durability)
            self._outlets[topic] = self.create_publisher(get_message(topic.kind), topic.name, qos)

    def is_heard(self, topic: Topic) -> bool:
        return topic in self._outlets and self._outlets[topic].get_subscription_count() > 0

    def send(self, messages: Iterable[Message]) -> None:
        for topic, _, raw in messages:
            self.advertise(topic)
            self._outlets[topic].publish(bytes(raw))

    def warn_once(self, message: str, topic: str = "") -> None:
        """Say a thing once, or once for its `topic` until that is `resolved`."""
        if (key := topic or message) not in self._warned:
            self.get_logger().warning(message)
            self._warned[key] = None
            if len(self._warned) > MOST_REMEMBERED:
                del self._warned[next(iter(self._warned))]

    def has_warned(self, topic: str) -> bool:
        return topic in self._warned

    def resolved(self, topic: str) -> None:
        self._warned.pop(topic, None)

    def _change(self, parameters: list[Parameter]) -> SetParametersResult:
        if self._showing:
            return SetParametersResult(successful=True)
        changes: dict[str, Any] = {parameter.name: parameter.value for parameter in parameters}
        try:
            for kind in self._settings:
                if kind not in self._live and (fixed := changes.keys() & kind.model_fields):
                    raise InputError(f"{', '.join(fixed)} can only be set when the node starts")
            changed = {kind: self._settings[kind].changed(changes) for kind in self._live}
            for settings in changed.values():
                self.check(settings)
            self._settings |= changed
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._after_change.trigger()
        return SetParametersResult(successful=True)

    def _show_settings(self) -> None:
        """Make the parameters say what is in force, with its proper type: a preset changes others."""
        values = {
            key: value for settings in self._settings.values() for key, value in settings if value is not None
        }
        if stale := [
            Parameter(k, value=v)
            for k, v in values.items()
            if repr(self.get_parameter_or(k).value) != repr(v)
        ]:
            self._showing = True
            self.set_parameters(stale)
            self._showing = False
