"""Scans as .pcd, .ply, KITTI .bin and .npz files."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from lidar_sim_ros.formats.points import POINT, pack_points
from lidar_sim_ros.formats.sweep import Sweep
from lidar_sim_ros.scan import Scan

_NAMES = POINT.names or ()


def write_pcd(path: Path, scan: Scan) -> None:
    from pypcd4 import Encoding, MetaData, PointCloud  # slow to import

    points, kinds = pack_points(scan), [POINT[name] for name in _NAMES]
    metadata = MetaData(
        fields=_NAMES,
        size=tuple(kind.itemsize for kind in kinds),
        type=tuple("F" if kind.kind == "f" else "U" for kind in kinds),
        count=(1,) * len(kinds),
        points=len(points),
        width=len(points),
    )
    PointCloud(metadata, points).save(path, Encoding.BINARY)


def write_ply(path: Path, scan: Scan) -> None:
    points = pack_points(scan)
    properties = [f"property {'float' if POINT[name].kind == 'f' else 'ushort'} {name}" for name in _NAMES]
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(points)}",
        *properties,
        "end_header\n",
    ]
    path.write_bytes("\n".join(header).encode() + points.tobytes())


def write_kitti(path: Path, scan: Scan) -> None:
    """float32 x, y, z and reflectance from 0 to 1, beam by beam from the top as in KITTI."""
    reflectance = np.minimum(scan.echoes.intensity[np.isfinite(scan.echoes.range)] / 100, 1)
    np.column_stack([scan.points(), reflectance]).astype("<f4").tofile(path)


def write_npz(path: Path, sweeps: Iterable[Sweep]) -> None:
    """Range images with their truth, scans x beams x columns, and the rays that they share."""
    stacks: dict[str, list] = {}
    for scan, start_ns, _, pose, _ in sweeps:
        images = {
            "range": scan.range,
            "intensity": scan.intensity,
            "true_range": scan.grid(scan.hits.range[0]),
            "material": scan.grid(scan.hits.material[0]),
            "object": scan.grid(scan.hits.object[0]),
            "loss": scan.grid(scan.loss),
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
