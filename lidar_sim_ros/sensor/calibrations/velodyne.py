"""Velodyne's calibrations: the ROS driver's YAML and the factory's db.xml."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.text_files import read_text
from lidar_sim_ros.sensor.calibrations.models import MODEL, Keys

_CENTIMETRE, _DEGREE = 0.01, np.radians(1)
_XML_TAGS = {  # with the YAML's key, and its unit in the YAML's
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
    """A db.xml lists 64 lasers or more, of which a smaller model enables only its own."""
    database = ElementTree.fromstring(read_text(path).lstrip()).find("DB")
    if database is None:
        raise InputError("the only XML that is read as a sensor is Velodyne's db.xml")
    enabled = [(item.text or "").strip() != "0" for item in database.iterfind("enabled_/item")]
    lasers = [
        {key: float(text) * unit for tag, (key, unit) in _XML_TAGS.items() if (text := point.findtext(tag))}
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


def from_velodyne_yaml(content: Keys, name: str) -> Keys:
    """`name` is the file's, which alone tells an HDL-64E S3 from an S2."""
    lasers = sorted(content["lasers"], key=lambda laser: laser["laser_id"])
    if [laser["laser_id"] for laser in lasers] != list(range(int(content.get("num_lasers", len(lasers))))):
        raise InputError("its laser ids must count from 0 to num_lasers - 1")
    if len(lasers) not in (16, 32, 64, 128):
        raise InputError(f"a Velodyne has 16, 32, 64 or 128 lasers, not {len(lasers)}")

    def optional(key: str) -> Array:
        return np.array([laser.get(key, 0) for laser in lasers], float)

    up, left = (np.array([x[key] for x in lasers], float) for key in ("vert_correction", "rot_correction"))
    side, height = optional("horiz_offset_correction"), optional("vert_offset_correction")
    far, near_x, near_y = (optional(f"dist_correction{axis}") for axis in ("", "_x", "_y"))
    two_point = (near_x != 0) & (near_y != 0)
    preset = {
        16: "vlp16",
        32: "hdl32e" if up.min() < np.radians(-28) else "vlp32c",
        64: "hdl64es3" if re.search(r"(?<![a-z])s3", name.lower()) else "hdl64e",
        128: "vls128",
    }[len(lasers)]
    model: Keys = {"preset": preset}
    if preset == "vlp32c" and re.search(r"32.?mr", name.lower()):
        model["max_range"] = 120  # the Puck 32MR has a VLP-32C's head
    keys = {
        MODEL: model,
        "elevations_deg": np.degrees(up).tolist(),
        "azimuth_offsets_deg": np.degrees(left).tolist(),
        "origins": np.c_[-side * np.sin(left), side * np.cos(left), height].tolist(),
        "focus": 0,
        "range_offsets": (-far).tolist(),
        "near_corrections": (np.c_[near_x - far, near_y - far] * two_point[:, None]).tolist(),
    }
    if "distance_resolution" in content and preset != "vls128":  # whose drivers pass over the file's
        keys["range_step"] = content["distance_resolution"]
    return keys
