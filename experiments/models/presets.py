"""Fits each preset's response to real scans: `python -m experiments.models.presets DATA`."""

import argparse
import re
import textwrap
from pathlib import Path

import yaml

from lidar_sim_ros.recordings.fit.fitting import fit_sensor
from lidar_sim_ros.recordings.fit.options import FitSettings
from lidar_sim_ros.sensor.files import PRESETS
from lidar_sim_ros.sensor.response import PER_BEAM, Response

MARK = "# Its response"
# The recording in DATA, and whose it is.
SOURCES = {
    "hdl64e": ("kitti/train", "KITTI's scans, on streets"),
    "vlp16": ("scans/train/veloview_vlp16.npz", "an indoor capture of Kitware's VeloView"),
    "vlp32c": ("scans/train/nebula_vlp32.npz", "an outdoor capture of TIER IV's Nebula"),
    "vls128": ("scans/train/nebula_vls128.npz", "a street capture of TIER IV's Nebula"),
    "os0": ("scans/train/ouster_os0_128_b.npz", "a street capture of Ouster's SDK"),
    "os1": ("scans/train/ouster_os1_128_b.npz", "an outdoor capture of Ouster's SDK"),
    "os2": ("scans/train/ouster_os2_128.npz", "a street capture of Ouster's SDK"),
    "pandar64": ("scans/train/opencalib_pandar64.npz", "captures of OpenCalib"),
    "xt32": ("scans/train/nebula_pandarxt32.npz", "an indoor capture of TIER IV's Nebula"),
}
STAND_INS = {"hdl32e": "vlp16", "mid360": "xt32", "scanner2d": "xt32"}
UNCALIBRATED = "hdl64e"  # the others report reflectance in percent, so their scale is not fitted
# That unit maps its intensities to another scale than the factory's, so only its ratios carry over.
OTHER_SCALE = {"pandar64": ("intensity_offsets", "intensity_noise", "intensity_floor")}


def fitted_keys(name: str, data: Path) -> dict:
    settings = FitSettings(sensor=name, match_streets=name == UNCALIBRATED)
    keys = fit_sensor(data / SOURCES[name][0], settings).keys
    wanted = [*Response.model_fields, *(["noise_floor", "noise_at_limit"] if name == UNCALIBRATED else [])]
    return {key: keys[key] for key in wanted if key in keys and key not in OTHER_SCALE.get(name, ())}


def write(name: str, comment: str, keys: dict) -> None:
    """Replace what follows the mark."""
    own, *_ = PRESETS[name].read_text().split(MARK)
    own = re.sub(rf"^({'|'.join(keys)}): .*\n", "", own, flags=re.MULTILINE).replace("format: 1", "format: 2")
    lines = textwrap.fill(f"{MARK} {comment}", 108, subsequent_indent="# ")
    fitted = yaml.safe_dump(
        keys, sort_keys=False, default_flow_style=None if keys.keys() & PER_BEAM else False, width=102
    )
    PRESETS[name].write_text(f"{own}{lines}\n{fitted}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with kitti/ and scans/")
    data = parser.parse_args().data
    fitted = {name: fitted_keys(name, data) for name in SOURCES}
    for name, (_, origin) in SOURCES.items():
        write(name, f"is one unit's, fitted to {origin}.", fitted[name])
    for name, other in STAND_INS.items():
        keys = {key: value for key, value in fitted[other].items() if key not in PER_BEAM}
        write(name, f"is that of {other}, without its lasers' differences: no scans were at hand.", keys)


if __name__ == "__main__":
    main()
