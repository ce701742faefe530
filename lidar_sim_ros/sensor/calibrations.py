"""Vendors' calibration files, as the keys of a sensor file."""

import json
import logging
import re
from pathlib import Path
from typing import Any

import numpy as np

from lidar_sim_ros.errors import InputError
from lidar_sim_ros.sensor.pattern import recorded
from lidar_sim_ros.text_files import read_table, read_text

Keys = dict[str, Any]
ANGLES = "recorded angles"  # the key under which a Livox file gives its pattern
_HESAI = {32: "xt32", 64: "pandar64"}


def read_calibration(path: Path, content: Keys | None = None) -> Keys:
    """Ouster's JSON, Hesai's or Livox's CSV, or the `content` of Velodyne's YAML."""
    try:
        if content is not None:
            return _velodyne(content, path.stem)
        return _ouster(json.loads(read_text(path))) if path.suffix.lower() == ".json" else _table(path)
    except KeyError as error:
        raise InputError(f"the calibration lacks {error}") from None
    except InputError:
        raise
    except (ValueError, TypeError, AttributeError, IndexError, RecursionError) as error:
        raise InputError(f"the calibration is malformed: {error}") from None


def _velodyne(content: Keys, name: str) -> Keys:
    lasers = sorted(content["lasers"], key=lambda laser: laser["laser_id"])
    if [laser["laser_id"] for laser in lasers] != list(range(int(content.get("num_lasers", len(lasers))))):
        raise InputError("its laser ids must count from 0 to num_lasers - 1")
    up, left = (np.array([x[key] for x in lasers], float) for key in ("vert_correction", "rot_correction"))
    side, height, far, near_x, near_y = (
        np.array([laser.get(key, 0) for laser in lasers], float)
        for key in (
            "horiz_offset_correction",
            "vert_offset_correction",
            "dist_correction",
            "dist_correction_x",
            "dist_correction_y",
        )
    )
    presets = {
        16: "vlp16",
        32: "hdl32e" if up.min() < np.radians(-28) else "vlp32c",
        64: "hdl64es3" if re.search(r"(?<![a-z])s3", name.lower()) else "hdl64e",
        128: "vls128",
    }
    if len(lasers) not in presets:
        raise InputError(f"a Velodyne has 16, 32, 64 or 128 lasers, not {len(lasers)}")
    two_point = (near_x != 0) & (near_y != 0)
    return {
        "preset": presets[len(lasers)],
        "elevations_deg": np.degrees(up).tolist(),
        "azimuth_offsets_deg": np.degrees(left).tolist(),
        "origins": np.c_[-side * np.sin(left), side * np.cos(left), height].tolist(),
        "focus": 0,
        "range_offsets": (-far).tolist(),
        "near_corrections": (np.c_[near_x - far, near_y - far] * two_point[:, None]).tolist(),
    } | ({"range_step": content["distance_resolution"]} if "distance_resolution" in content else {})


def _ouster(content: Keys) -> Keys:
    # Newer firmware sorts the same keys into sections.
    flat = {k: v for part in (*content.values(), content) if isinstance(part, dict) for k, v in part.items()}
    elevations, offsets = flat["beam_altitude_angles"], np.array(flat["beam_azimuth_angles"], float)
    columns, rate = map(int, flat["lidar_mode"].split("x"))
    family = re.match(r"OS-?([012])", flat.get("prod_line", "OS-1"))
    mount = np.reshape(flat.get("lidar_to_sensor_transform", np.diag([-1, -1, 1, 1])), (4, 4))
    lens = np.reshape(flat.get("beam_to_lidar_transform", np.zeros(16)), (4, 4))[:3, 3] / 1000
    lens[0] = lens[0] or flat.get("lidar_origin_to_beam_origin_mm", 0) / 1000
    start, step = np.degrees(np.arctan2(mount[1, 0], mount[0, 0])), 360 / columns
    first, last = flat.get("column_window", (0, columns - 1))
    return {
        "preset": f"os{family[1] if family else 0}",
        "columns": columns,
        "rate": rate,
        "elevations_deg": elevations,
        "azimuth_offsets_deg": (-offsets).tolist(),
        "origins": [lens.tolist()],
        "range_offsets": [float(np.linalg.norm(lens))],
        "height": mount[2, 3] / 1000,
        "start_deg": start,
        "pixel_shifts": flat.get("pixel_shift_by_row"),
        "field_of_view_deg": (start - last * step, start - first * step)
        if (last + 1 - first) % columns
        else None,
    }


def _table(path: Path) -> Keys:
    table = read_table(path)
    places = table.find("azimuth", "zenith") or table.find("azimuth", "elevation")
    if not places:
        raise InputError(
            "it needs an azimuth column, and one of elevation as Hesai's or of zenith as Livox's"
        )
    angles = table.numbers(places)
    if not np.isfinite(angles).all():
        raise InputError("its angles must be finite")
    if table.find("azimuth", "zenith"):
        azimuth, zenith = np.radians(angles.T)
        return {"preset": "mid360", "pattern": "recorded", ANGLES: recorded(azimuth, np.pi / 2 - zenith)}
    if channel := table.find("channel|laser", "azimuth"):  # a spreadsheet may have sorted the rows
        angles = angles[np.argsort(table.numbers(channel)[:, 0], kind="stable")]
    azimuth, elevation = angles.T
    keys = {"elevations_deg": elevation.tolist(), "azimuth_offsets_deg": (-azimuth).tolist()}
    if len(elevation) in _HESAI:
        return keys | {"preset": _HESAI[len(elevation)]}
    logging.getLogger(__name__).warning(
        "%s: no preset has %d channels, so they fire together, with a Pandar64's optics", path, len(elevation)
    )
    return keys | {"preset": "pandar64", "time_offsets_us": [0]}
