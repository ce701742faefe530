"""The settings of `lidar-sim fit`, kept apart so that reading them is quick."""

from lidar_sim_ros.core.settings import Settings, setting

NO_SENSOR = "none"


class FitSettings(Settings):
    sensor: str = setting(
        "",
        "The sensor's model, which gives its rate, timing, detection ranges and optics: a preset, a sensor "
        "file, a vendor's calibration or `none`. "
        "If empty, it is the preset with the recording's beams, if any.",
    )
    model: str = setting("", "A ray-drop model of your own to calibrate, beside the shipped ones.")
    match_streets: bool = setting(
        True,
        "If the recording is of streets, fit the intensity scale and the range noise so that simulated "
        "streets look like it. Switch it off to keep a calibrated sensor's intensity in percent.",
    )
