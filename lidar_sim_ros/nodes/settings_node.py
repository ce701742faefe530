"""A node whose parameters come from settings classes."""

from collections.abc import Sequence
from typing import Any, TypeVar

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.parameter import Parameter

from lidar_sim_ros.errors import InputError
from lidar_sim_ros.options import CONFIG_HELP, with_config
from lidar_sim_ros.settings import Settings

S = TypeVar("S", bound=Settings)
STEADY = Clock(clock_type=ClockType.STEADY_TIME)  # for timers that must run while simulated time stands still
MOST_REMEMBERED = 1000  # warnings


class SettingsNode(Node):
    def __init__(
        self, name: str, fixed: Sequence[type[Settings]], live: Sequence[type[Settings]] = ()
    ) -> None:
        """The `live` settings may change while the node runs."""
        super().__init__(name)
        self._live, self._warned, self._showing = live, dict[str, None](), False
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
        self._show_settings()
        self._after_change = self.create_guard_condition(self._show_settings)
        self.add_on_set_parameters_callback(self._change)

    def settings(self, kind: type[S]) -> S:
        return self._settings[kind]  # type: ignore[return-value]

    def warn_once(self, message: str, topic: str = "") -> None:
        """Say a thing once, or once for its `topic` until that is `resolved`."""
        if (key := topic or message) not in self._warned:
            self.get_logger().warning(message)
            self._warned[key] = None
            if len(self._warned) > MOST_REMEMBERED:
                del self._warned[next(iter(self._warned))]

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
            self._settings |= {kind: self._settings[kind].changed(changes) for kind in self._live}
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
