"""Gathers a sensor's keys from its file, its calibration and its preset."""

from pathlib import Path

from lidar_sim_ros.errors import InputError, unknown
from lidar_sim_ros.sensor.calibrations import Keys, read_calibration
from lidar_sim_ros.sensor.datasheet import SensorSources
from lidar_sim_ros.text_files import read_yaml

PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.yaml"))}


def preset_file(name: str) -> Path:
    key = name.lower().replace("-", "").replace("_", "")
    if key not in PRESETS:
        raise unknown("sensor", name, PRESETS)
    return PRESETS[key]


def read_keys(path: Path) -> Keys:
    """What one file says, be it ours or a vendor's."""
    if path.suffix.lower() in (".json", ".csv"):
        return read_calibration(path)
    content = read_yaml(path)
    return read_calibration(path, content) if "lasers" in content else content


def with_sources(keys: Keys, folder: Path) -> Keys:
    """Own keys win over the calibration's, and those over the preset's."""
    if name := SensorSources.pick(keys).calibration:
        try:
            keys = read_keys(folder / Path(name).expanduser()) | keys
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    if name := SensorSources.pick(keys).preset:
        keys = with_sources(read_yaml(preset_file(name)), folder) | keys
    return keys
