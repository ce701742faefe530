"""What `Simulator` and `Augmenter` share: the settings of the two stages after the raycaster."""

from typing import Any

from lidar_sim_ros.attenuation.physics import Physics
from lidar_sim_ros.attenuation.weather import Weather
from lidar_sim_ros.core.attributes import Checked, CountsFrames, whole_number
from lidar_sim_ros.raydrop.stage import RayDrop


def _as_ray_drop(value: Any) -> Any:
    return RayDrop.load() if value is True else None if value is False else value


class LaterStages(CountsFrames):
    weather = Checked[Weather](
        Weather, "a Weather, such as Weather.preset(name)", lambda x: Weather() if x is None else x
    )
    physics = Checked[Physics](Physics, "a Physics", lambda x: Physics() if x is None else x)
    ray_drop = Checked[RayDrop | None](RayDrop | None, "True, False or RayDrop.load(path)", _as_ray_drop)
    seed = whole_number()
