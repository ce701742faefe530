"""How the receiver behaves, and the choices between realism and the paper as published."""

from typing import Literal

from lidar_sim_ros.core.scan import ReturnMode
from lidar_sim_ros.core.settings import Settings, setting


class Physics(Settings):
    return_mode: ReturnMode = setting(
        "strongest",
        "Which echo is reported. Dual adds the last to the strongest, or else the next strongest.",
    )
    clutter: bool = setting(True, "Let fog, drops and flakes give echoes of their own.")
    reflectances: Literal["realistic", "huang"] = setting(
        "realistic", "The materials' own reflectances, or the much brighter table of Huang et al."
    )
    detection: Literal["soft", "threshold"] = setting(
        "soft", "Whether returns thin out around the maximum range, or stop at it as in the paper."
    )
    range_noise: bool = setting(True, "Add the sensor's noise to ranges and round them to its step.")
