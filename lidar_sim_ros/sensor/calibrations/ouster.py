"""Ouster's metadata, with the defaults that ouster-sdk gives to what old firmware leaves out."""

import json
import re
from pathlib import Path

import numpy as np

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.text_files import read_text
from lidar_sim_ros.sensor.calibrations.models import ASSUMED, MODEL, Keys, keys_of

_MOUNT = np.array([[-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 1, 36.18], [0, 0, 0, 1]])  # millimetres
_LENS_MM, _FIRST_LENS_MM = {"0": 27.67, "1": 15.806, "2": 13.762}, 12.163
_FIRST_SHIFTS = np.tile([9, 6, 3, 0], 16)  # at 512 columns
_SECOND_GENERATION, _REVISION_7 = 102_000, 104_600  # where their part numbers start


def read_ouster_json(path: Path) -> Keys:
    content = json.loads(read_text(path))
    # Newer firmware sorts the same keys into sections.
    flat = {k: v for part in (*content.values(), content) if isinstance(part, dict) for k, v in part.items()}
    if "beam_altitude_angles" not in flat:
        raise InputError("it lacks 'beam_altitude_angles': the only JSON that is read is Ouster's metadata")
    up, right = (np.array(flat[f"beam_{angle}_angles"], float) for angle in ("altitude", "azimuth"))
    if not len(up) == len(right) == flat.get("pixels_per_column", len(up)):
        raise InputError(f"it has {len(up)} altitudes and {len(right)} azimuths, but needs one for each beam")
    lit = (up != 0) | (right != 0)  # firmware 1.13 zeroes the beams that a 16- or 32-beam unit lacks
    if not lit.any():
        raise InputError("all its beam angles are zero")
    named = re.match(r"OS-1-(\d\d)-", flat.get("prod_line", ""))
    if named and "pixels_per_column" not in flat and lit.sum() > int(named[1]):
        raise InputError(f"it does not say which {named[1]} of its {lit.sum()} beams the unit has")
    columns, rate = map(int, flat["lidar_mode"].split("x"))
    family = re.match(r"OS-([012])-", flat.get("prod_line", ""))

    mount = np.reshape(flat.get("lidar_to_sensor_transform", _MOUNT), (4, 4))
    lens_mm = flat.get("lidar_origin_to_beam_origin_mm", _LENS_MM[family[1]] if family else _FIRST_LENS_MM)
    lens = np.array([lens_mm, 0, 0]) / 1000
    if "beam_to_lidar_transform" in flat:
        lens = np.reshape(flat["beam_to_lidar_transform"], (4, 4))[:3, 3] / 1000
    shifts = flat.get("pixel_shift_by_row", _FIRST_SHIFTS * columns // 512 if len(up) == 64 else None)
    start, step = np.degrees(np.arctan2(mount[1, 0], mount[0, 0])), 360 / columns
    first, last = flat.get("column_window", (0, columns - 1))
    windowed = (last + 1 - first) % columns
    return _model(flat, np.abs(up).max()) | {
        "columns": columns,
        "rate": rate,
        "elevations_deg": up[lit].tolist(),
        "azimuth_offsets_deg": (-right[lit]).tolist(),
        "origins": [lens.tolist()],
        "range_offsets": [float(np.linalg.norm(lens))],
        "height": mount[2, 3] / 1000,
        "start_deg": start,
        "pixel_shifts": None if shifts is None else np.resize(shifts, len(up))[lit].tolist(),
        "field_of_view_deg": (start - last * step, start - first * step) if windowed else None,
    }


def _model(flat: Keys, steepest_deg: float) -> Keys:
    """Revision 7 doubled the ranges, so the part number matters as much as the product line."""
    line = flat.get("prod_line", "").upper()
    if line.startswith("OS-DOME"):
        return {MODEL: keys_of("ouster", "dome")}
    family = re.match(r"OS-?([012])(?!.*MAX)", line)
    if not family:
        preset = "os0" if steepest_deg > 30 else "os1" if steepest_deg > 13 else "os2"
        return {MODEL: {"preset": preset}, ASSUMED: f"the ranges of an {preset}"}
    part = re.fullmatch(r"8\d0-(\d{6})-(\w+)", flat.get("prod_pn", ""))
    if part and int(part[1]) < _SECOND_GENERATION:
        return {MODEL: keys_of("ouster", "first os1")}
    if part and (int(part[1]) < _REVISION_7 or re.fullmatch(r"0[1-6]", part[2])):
        return {MODEL: keys_of("ouster", f"older os{family[1]}")}
    return {MODEL: {"preset": f"os{family[1]}"}}
