"""Scans as .pcd, .ply, KITTI .bin and .npz files."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from lidar_sim_ros.formats.point_types import OutputSettings
from lidar_sim_ros.formats.stored_clouds import is_nuscenes
from lidar_sim_ros.formats.sweep import Sweep
from lidar_sim_ros.scan import Scan

_PLY_TYPES = {"f4": "float", "u1": "uchar", "u2": "ushort", "i4": "int"}


def write_pcd(path: Path, scan: Scan, layout: OutputSettings) -> None:
    from pypcd4 import Encoding, MetaData, PointCloud  # slow to import

    points = layout.pack(scan)
    names, codes = zip(*points.dtype.descr, strict=True)
    metadata = MetaData(
        fields=names,
        size=tuple(int(code[2:]) for code in codes),
        type=tuple(code[1].upper() for code in codes),
        count=(1,) * len(codes),
        points=len(points),
        width=len(points),
    )
    PointCloud(metadata, points).save(path, Encoding.BINARY)


def write_ply(path: Path, scan: Scan, layout: OutputSettings) -> None:
    points = layout.pack(scan)
    properties = [f"property {_PLY_TYPES[field[1][1:]]} {field[0]}" for field in points.dtype.descr]
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(points)}", *properties]
    path.write_bytes("\n".join([*header, "end_header\n"]).encode() + points.tobytes())


def write_kitti(path: Path, scan: Scan, layout: OutputSettings) -> None:
    """float32 x, y, z and reflectance from 0 to 1, beam by beam from the top; or nuScenes' five columns."""
    returned = np.isfinite(scan.echoes.range)
    intensity, ring = scan.echoes.intensity[returned], scan.rays.ring[np.nonzero(returned)[1]]
    rest = (intensity, ring) if is_nuscenes(path) else (np.minimum(intensity / 100, 1),)
    np.column_stack([scan.points(), *rest]).astype("<f4").tofile(path)


def write_npz(path: Path, sweeps: Iterable[Sweep]) -> None:
    """Range images with their truth, scans x beams x columns, and the rays that they share."""
    stacks: dict[str, list] = {}
    for scan, start_ns, _, pose, _ in sweeps:
        images = {
            "range": scan.range,
            "intensity": scan.intensity,
            **{
                name: scan.grid(x[0])
                for name, x in zip(("true_range", "label", "object"), scan.truth(), strict=True)
            },
            "material": scan.grid(scan.hits.material[0]),
            "loss": scan.grid(scan.loss),
        }
        if len(scan.echoes.range) > 1:
            images |= {
                "range_2": scan.grid(scan.echoes.range[1]),
                "intensity_2": scan.grid(scan.echoes.intensity[1]),
            }
        for name, value in (images | {"pose": pose, "stamp": start_ns / 1e9}).items():
            stacks.setdefault(name, []).append(value)
    rays = {
        "directions": scan.directions,
        "origins": scan.grid(scan.rays.origin),
        "time": scan.grid(scan.rays.time),
    }
    with path.open("wb") as file:  # given a name, numpy would append .npz to .NPZ
        np.savez(file, format=1, **rays, **stacks)  # type: ignore[arg-type]


WRITERS = {".pcd": write_pcd, ".ply": write_ply, ".bin": write_kitti}
