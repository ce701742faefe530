"""A node whose parameters come from settings classes."""

from collections.abc import Sequence
from functools import partial
from typing import Any, TypeVar

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.parameter import Parameter

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.frames import FrameSettings
from lidar_sim_ros.core.settings import Settings
from lidar_sim_ros.nodes.base_node import BaseNode
from lidar_sim_ros.nodes.descriptions import read_description
from lidar_sim_ros.nodes.live_values import LiveValues
from lidar_sim_ros.nodes.parameters import as_parameter, descriptor
from lidar_sim_ros.simulation.config import CONFIG_HELP, with_config
from lidar_sim_ros.simulation.options import (
    ClockSettings,
    MaterialSettings,
    RobotSettings,
    ScenarioSettings,
    SensorSettings,
)
from lidar_sim_ros.simulation.scenario import Scenario

S = TypeVar("S", bound=Settings)
COMMON = (
    ScenarioSettings,
    SensorSettings,
    MaterialSettings,
    ClockSettings,
    FrameSettings,
    RobotSettings,
)  # of every node


class SettingsNode(BaseNode):
    def __init__(self, name: str, fixed: Sequence[type[Settings]], live: Sequence[type[Settings]]) -> None:
        """The `fixed` settings are read-only. The `live` ones may change while the node runs."""
        super().__init__(name)
        kinds: list[type[Settings]] = [*COMMON, *fixed, *live]
        self._live = live
        self._kept = LiveValues(name)
        self._is_showing = False
        config = self.declare_parameter(
            "config", "", ParameterDescriptor(description=CONFIG_HELP, read_only=True)
        )
        values = with_config(config.value, self._given(kinds) | self._kept.read())
        self.scenario = Scenario(values, partial(read_description, self))
        self._settings = {kind: kind.pick(values) for kind in kinds}
        for kind, settings in self._settings.items():
            for key, value in settings.in_force().items():
                if key == "sensor" and any(plan.tag for plan in self.scenario.sensors):
                    value = ""  # or a dump of the parameters would replace the robot's own LiDARs
                described = descriptor(kind.model_fields[key], read_only=kind not in live)
                self.declare_parameter(key, as_parameter(value), described, ignore_override=True)
        self.has_own_clock = self.settings(ClockSettings).own_clock
        if self.has_own_clock:
            self.set_parameters([Parameter("use_sim_time", value=True)])
        self._after_change = self.create_guard_condition(self._show_settings)
        self.add_on_set_parameters_callback(self._change)

    def settings(self, kind: type[S]) -> S:
        return self._settings[kind]  # type: ignore[return-value]

    def use_settings(self) -> None:
        """Put the live settings into effect. Raise InputError, before any change, if they do not fit."""

    def _given(self, kinds: Sequence[type[Settings]]) -> dict[str, Any]:
        """The values that the node was started with. Only a declared parameter shows its value."""
        given = {}
        for key in (key for kind in kinds for key in kind.model_fields):
            value = self.declare_parameter(key, None, ParameterDescriptor(dynamic_typing=True)).value
            self.undeclare_parameter(key)
            if value is not None and value != "":
                given[key] = value
        return given

    def _change(self, parameters: list[Parameter]) -> SetParametersResult:
        if self._is_showing:
            return SetParametersResult(successful=True)
        changes = {parameter.name: parameter.value for parameter in parameters}
        before = self._settings
        try:
            self._settings = before | {kind: before[kind].changed(changes) for kind in self._live}
            self.use_settings()
        except InputError as error:
            self._settings = before
            return SetParametersResult(successful=False, reason=str(error))
        try:
            self._kept.write(self._live_values())
        except OSError as error:
            self.warn_once(f"changed parameters will not survive a respawn: {error}")
        self._after_change.trigger()
        return SetParametersResult(successful=True)

    def _live_values(self) -> dict[str, Any]:
        return {key: value for kind in self._live for key, value in self.settings(kind).in_force().items()}

    def _show_settings(self) -> None:
        """Make the parameters say what is in force, with its proper type: a preset changes others."""
        shown = {key: as_parameter(value) for key, value in self._live_values().items()}
        stale = [key for key, value in shown.items() if repr(self.get_parameter_or(key).value) != repr(value)]
        self._is_showing = True
        try:
            self.set_parameters([Parameter(key, value=shown[key]) for key in stale])
        finally:
            self._is_showing = False
