"""Velodyne's calibrations: the ROS driver's YAML and the factory's db.xml."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.text_files import read_text
from lidar_sim_ros.sensor.calibrations.models import MODEL, Keys

_CENTIMETRE = 0.01
_DEGREE = np.radians(1)
_XML_TAGS = {  # for each, the YAML file's key and the factor to that file's unit
    "id_": ("laser_id", 1),
    "rotCorrection_": ("rot_correction", _DEGREE),
    "vertCorrection_": ("vert_correction", _DEGREE),
    "distCorrection_": ("dist_correction", _CENTIMETRE),
    "distCorrectionX_": ("dist_correction_x", _CENTIMETRE),
    "distCorrectionY_": ("dist_correction_y", _CENTIMETRE),
    "vertOffsetCorrection_": ("vert_offset_correction", _CENTIMETRE),
    "horizOffsetCorrection_": ("horiz_offset_correction", _CENTIMETRE),
}


def read_velodyne_xml(path: Path) -> Keys:
    """The keys in a db.xml. It lists 64 lasers or more, of which a smaller model enables only its own."""
    database = ElementTree.fromstring(read_text(path).lstrip()).find("DB")
    if database is None:
        raise InputError("the only XML that is read as a sensor is Velodyne's db.xml")
    enabled = [(item.text or "").strip() != "0" for item in database.iterfind("enabled_/item")]
    lasers = [
        _laser_from_xml(point)
        for number, point in enumerate(database.iterfind("points_/item/px"))
        if number >= len(enabled) or enabled[number]
    ]
    # VeloView pads a smaller model's file with lasers that are enabled, and zero throughout.
    while len(lasers) > 16 and not any(value for key, value in lasers[-1].items() if key != "laser_id"):
        lasers.pop()
    content: Keys = {"lasers": lasers}
    if step := database.findtext("distLSB_"):
        content["distance_resolution"] = float(step) * _CENTIMETRE
    return from_velodyne_yaml(content, path.stem)


def _laser_from_xml(point: ElementTree.Element) -> dict[str, float]:
    laser = {}
    for tag, (key, factor) in _XML_TAGS.items():
        if text := point.findtext(tag):
            laser[key] = float(text) * factor
    return laser


def from_velodyne_yaml(content: Keys, file_name: str) -> Keys:
    """The keys in a calibration of the ROS driver's.

    Args:
        content: The file's mapping.
        file_name: Its name, which is all that tells some models apart.
    """
    lasers = sorted(content["lasers"], key=lambda laser: laser["laser_id"])
    if [laser["laser_id"] for laser in lasers] != list(range(int(content.get("num_lasers", len(lasers))))):
        raise InputError("its laser ids must count from 0 to num_lasers - 1")
    if len(lasers) not in (16, 32, 64, 128):
        raise InputError(f"a Velodyne has 16, 32, 64 or 128 lasers, not {len(lasers)}")

    def required(key: str) -> Array:
        return np.array([laser[key] for laser in lasers], float)

    def optional(key: str) -> Array:
        return np.array([laser.get(key, 0) for laser in lasers], float)

    elevation = required("vert_correction")
    azimuth = required("rot_correction")
    side = optional("horiz_offset_correction")
    height = optional("vert_offset_correction")
    far = optional("dist_correction")
    near = np.c_[optional("dist_correction_x"), optional("dist_correction_y")]
    has_two_points = near.all(axis=1, keepdims=True)
    model = _model(elevation, file_name.lower())
    keys = {
        MODEL: model,
        "elevations_deg": np.degrees(elevation).tolist(),
        "azimuth_offsets_deg": np.degrees(azimuth).tolist(),
        "origins": np.c_[-side * np.sin(azimuth), side * np.cos(azimuth), height].tolist(),
        "focus": 0,
        "range_offsets": (-far).tolist(),
        "near_corrections": np.where(has_two_points, near - far[:, None], 0).tolist(),
    }
    if "distance_resolution" in content and model["preset"] != "vls128":  # its drivers ignore the file's
        keys["range_step"] = content["distance_resolution"]
    return keys


def _model(elevation: Array, file_name: str) -> Keys:
    if len(elevation) == 16:
        return {"preset": "vlp16"}
    if len(elevation) == 128:
        return {"preset": "vls128"}
    if len(elevation) == 64:
        return {"preset": "hdl64es3" if re.search(r"(?<![a-z])s3", file_name) else "hdl64e"}
    if elevation.min() < np.radians(-28):
        return {"preset": "hdl32e"}
    if re.search(r"32.?mr", file_name):  # the Puck 32MR has a VLP-32C's head
        return {"preset": "vlp32c", "max_range": 120}
    return {"preset": "vlp32c"}
