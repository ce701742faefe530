"""Ouster's metadata, with the defaults that ouster-sdk gives to what old firmware leaves out."""

import json
import re
from pathlib import Path

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.text_files import read_text
from lidar_sim_ros.sensor.calibrations.models import ASSUMPTION, MODEL, Keys, keys_of

_LIDAR_TO_SENSOR_MM = np.array([[-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 1, 36.18], [0, 0, 0, 1]])
_LENS_OFFSET_MM = {"0": 27.67, "1": 15.806, "2": 13.762}  # by the product family
_FIRST_GENERATION_LENS_OFFSET_MM = 12.163
_FIRST_GENERATION_SHIFTS = np.tile([9, 6, 3, 0], 16)  # at 512 columns
# The lowest part numbers of each.
_SECOND_GENERATION = 102_000
_REVISION_7 = 104_600


def read_ouster_json(path: Path) -> Keys:
    """The keys in the metadata file of any firmware."""
    metadata = _flattened(json.loads(read_text(path)))
    elevation, clockwise = _beam_angles(metadata)
    present = _present_beams(metadata, elevation, clockwise)
    columns, rate = map(int, metadata["lidar_mode"].split("x"))
    lidar_to_sensor = np.reshape(metadata.get("lidar_to_sensor_transform", _LIDAR_TO_SENSOR_MM), (4, 4))
    start_deg = np.degrees(np.arctan2(lidar_to_sensor[1, 0], lidar_to_sensor[0, 0]))
    lens = _lens_position(metadata)
    return _model(metadata, np.abs(elevation).max()) | {
        "columns": columns,
        "rate": rate,
        "elevations_deg": elevation[present].tolist(),
        "azimuth_offsets_deg": (-clockwise[present]).tolist(),
        "origins": [lens.tolist()],
        "range_offsets": [float(np.linalg.norm(lens))],
        "height": lidar_to_sensor[2, 3] / 1000,
        "start_deg": start_deg,
        "pixel_shifts": _pixel_shifts(metadata, columns, present),
        "field_of_view_deg": _field_of_view(metadata, columns, start_deg),
    }


def _flattened(content: Keys) -> Keys:
    """Newer firmware sorts the same keys into sections."""
    flat: Keys = {}
    for section in content.values():
        if isinstance(section, dict):
            flat |= section
    return flat | content


def _beam_angles(metadata: Keys) -> tuple[Array, Array]:
    """Each beam's elevation and its clockwise azimuth offset, in degrees."""
    if "beam_altitude_angles" not in metadata:
        raise InputError("it lacks 'beam_altitude_angles': the only JSON that is read is Ouster's metadata")
    elevation = np.array(metadata["beam_altitude_angles"], float)
    clockwise = np.array(metadata["beam_azimuth_angles"], float)
    if not len(elevation) == len(clockwise) == metadata.get("pixels_per_column", len(elevation)):
        raise InputError(
            f"it has {len(elevation)} altitudes and {len(clockwise)} azimuths, but needs one for each beam"
        )
    return elevation, clockwise


def _present_beams(metadata: Keys, elevation: Array, clockwise: Array) -> Array:
    """A bool for each beam. Firmware 1.13 lists 64, with zeros for those that a smaller unit lacks."""
    present = (elevation != 0) | (clockwise != 0)
    if not present.any():
        raise InputError("all its beam angles are zero")
    stated = re.match(r"OS-1-(\d\d)-", metadata.get("prod_line", ""))
    if stated and "pixels_per_column" not in metadata and present.sum() > int(stated[1]):
        raise InputError(f"it does not say which {stated[1]} of its {present.sum()} beams the unit has")
    return present


def _lens_position(metadata: Keys) -> Array:
    """Where the beams start, in metres forward, left and up in the turning head."""
    if "beam_to_lidar_transform" in metadata:
        return np.reshape(metadata["beam_to_lidar_transform"], (4, 4))[:3, 3] / 1000
    family = re.match(r"OS-([012])-", metadata.get("prod_line", ""))
    default = _LENS_OFFSET_MM[family[1]] if family else _FIRST_GENERATION_LENS_OFFSET_MM
    return np.array([metadata.get("lidar_origin_to_beam_origin_mm", default), 0, 0]) / 1000


def _pixel_shifts(metadata: Keys, columns: int, present: Array) -> list[int] | None:
    default = _FIRST_GENERATION_SHIFTS * columns // 512 if len(present) == 64 else None
    shifts = metadata.get("pixel_shift_by_row", default)
    return None if shifts is None else np.resize(shifts, len(present))[present].tolist()


def _field_of_view(metadata: Keys, columns: int, start_deg: float) -> tuple[float, float] | None:
    """The azimuths of the column window, in degrees; None for a whole turn."""
    first, last = metadata.get("column_window", (0, columns - 1))
    if (last + 1 - first) % columns == 0:
        return None
    step_deg = 360 / columns
    return start_deg - last * step_deg, start_deg - first * step_deg


def _model(metadata: Keys, steepest_deg: float) -> Keys:
    """Revision 7 doubled the ranges, so the part number matters as much as the product line."""
    product_line = metadata.get("prod_line", "").upper()
    if product_line.startswith("OS-DOME"):
        return {MODEL: keys_of("ouster", "dome")}
    family = re.match(r"OS-?([012])(?!.*MAX)", product_line)
    if not family:
        preset = _preset_by_view(steepest_deg)
        return {MODEL: {"preset": preset}, ASSUMPTION: f"the ranges of an {preset}"}
    if part := re.fullmatch(r"8\d0-(\d{6})-(\w+)", metadata.get("prod_pn", "")):
        number, revision = part.groups()
        if int(number) < _SECOND_GENERATION:
            return {MODEL: keys_of("ouster", "first os1")}
        if int(number) < _REVISION_7 or re.fullmatch(r"0[1-6]", revision):
            return {MODEL: keys_of("ouster", f"older os{family[1]}")}
    return {MODEL: {"preset": f"os{family[1]}"}}


def _preset_by_view(steepest_deg: float) -> str:
    if steepest_deg > 30:
        return "os0"
    return "os1" if steepest_deg > 13 else "os2"
