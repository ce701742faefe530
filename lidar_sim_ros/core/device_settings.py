"""The choice between the CPU and a GPU, which the simulator and the training share."""

from typing import Literal

from lidar_sim_ros.core.settings import Settings, setting


class DeviceSettings(Settings):
    device: Literal["auto", "cpu", "cuda"] = setting(
        "auto", "Compute on the CPU or on a CUDA GPU; `auto` takes a GPU if one works."
    )
