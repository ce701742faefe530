"""Gathers a sensor's keys from its file, its calibration and its preset."""

import logging
import re
from pathlib import Path
from xml.etree.ElementTree import ParseError

import numpy as np

from lidar_sim_ros.core.errors import InputError, unknown
from lidar_sim_ros.core.text_files import read_yaml
from lidar_sim_ros.sensor.calibrations.angle_tables import read_angles
from lidar_sim_ros.sensor.calibrations.models import ASSUMPTION, MODEL, Keys
from lidar_sim_ros.sensor.calibrations.ouster import read_ouster_json
from lidar_sim_ros.sensor.calibrations.velodyne import from_velodyne_yaml, read_velodyne_xml
from lidar_sim_ros.sensor.datasheet import MAX_BEAMS, SensorSources

_log = logging.getLogger(__name__)
PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.yaml"))}
FORMATS = "our own YAML, Velodyne's YAML or db.xml, Ouster's JSON, or Hesai's, RoboSense's or Livox's CSV"
GRID_ELEVATIONS_DEG = 2.0, -24.9  # the top and the bottom beam of a sensor named BEAMSxCOLUMNS
_READERS = {".json": read_ouster_json, ".xml": read_velodyne_xml, ".csv": read_angles}
_YAML_SUFFIXES = (".yaml", ".yml")


def preset_file(name: str) -> Path:
    """The file of a preset. Case, hyphens and underscores in its name do not matter."""
    key = name.lower().replace("-", "").replace("_", "")
    if key not in PRESETS:
        raise unknown("sensor", name, PRESETS)
    return PRESETS[key]


def named_source(text: str) -> Path | Keys:
    """What the setting `sensor` means: a preset's file, the user's own, or the keys of a grid."""
    if size := re.fullmatch(r"(\d+)x(\d+)", text):
        beams, columns = map(int, size.groups())
        if not 1 <= beams <= MAX_BEAMS:
            raise InputError(f"a sensor has 1 to {MAX_BEAMS} beams, not {beams}")
        return {"elevations_deg": np.linspace(*GRID_ELEVATIONS_DEG, beams).tolist(), "columns": columns}
    return Path(text) if Path(text).suffix or Path(text).is_file() else preset_file(text)


def read_keys(path: Path) -> Keys:
    """The keys in one file, which may be a sensor file or a vendor's calibration."""
    read = _READERS.get(path.suffix.lower(), _read_yaml_keys)
    try:
        return read(path)
    except KeyError as error:
        raise InputError(f"the calibration lacks {error}") from None
    except InputError:
        raise
    except (ValueError, TypeError, AttributeError, IndexError, RecursionError, ParseError) as error:
        raise InputError(f"the calibration is malformed: {error}") from None


def _read_yaml_keys(path: Path) -> Keys:
    try:
        content = read_yaml(path)
    except InputError:
        if path.suffix.lower() in _YAML_SUFFIXES or not path.is_file():
            raise
        raise InputError(f"this kind of file is not read as a sensor: use {FORMATS}") from None
    return from_velodyne_yaml(content, path.stem) if "lasers" in content else content


def with_sources(keys: Keys, folder: Path) -> Keys:
    """Add the keys of a sensor file's calibration, and then those of its preset or implied model.

    Args:
        keys: The file's own keys, which override all others.
        folder: The folder that the calibration's path is relative to.
    """
    if calibration := SensorSources.pick(keys).calibration:
        try:
            keys = read_keys(folder / Path(calibration).expanduser()) | keys
        except InputError as error:
            raise InputError(f"{calibration}: {error}") from None
    keys = dict(keys)
    model = keys.pop(MODEL, None)
    assumption = keys.pop(ASSUMPTION, None)
    if preset := SensorSources.pick(keys).preset:
        return with_sources(read_yaml(preset_file(preset)), folder) | keys
    if assumption and "max_range" not in keys:
        _log.warning(
            "the calibration is of no model that is known, so it gets %s: a sensor file can give its own",
            assumption,
        )
    return with_sources(model, folder) | keys if model else keys
