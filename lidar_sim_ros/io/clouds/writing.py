"""Scans as .pcd, .ply, .las, KITTI .bin and .npz files."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import repack_fields

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.scan import Scan
from lidar_sim_ros.io.clouds.bin_files import is_nuscenes
from lidar_sim_ros.io.clouds.las_files import LAS_INTENSITY_STEP
from lidar_sim_ros.io.clouds.points import list_points
from lidar_sim_ros.io.clouds.sweep import Run, Sweep

_PLY_TYPES = {"f4": "float", "f8": "double", "u1": "uchar", "u2": "ushort", "i4": "int", "u4": "uint"}
LAS_STEP = 1e-4  # metres


def write_pcd(path: Path, sweep: Sweep, run: Run) -> None:
    from pypcd4 import Encoding, MetaData, PointCloud  # slow to import

    points = np.atleast_2d(repack_fields(run.records(sweep)))
    names, codes = zip(*points.dtype.descr, strict=True)
    metadata = MetaData(
        fields=names,
        size=tuple(int(code[2:]) for code in codes),
        type=tuple(code[1].upper() for code in codes),
        count=(1,) * len(codes),
        points=points.size,
        height=points.shape[0],
        width=points.shape[1],
    )
    PointCloud(metadata, points.ravel()).save(path, Encoding.BINARY)


def write_ply(path: Path, sweep: Sweep, run: Run) -> None:
    points = repack_fields(run.records(sweep))
    properties = [f"property {_PLY_TYPES[field[1][1:]]} {field[0]}" for field in points.dtype.descr]
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {points.size}", *properties]
    path.write_bytes("\n".join([*header, "end_header\n"]).encode() + points.tobytes())


def write_las(path: Path, sweep: Sweep, run: Run) -> None:
    """LAS 1.4 in the sensor's frame. Its own classes differ from ours, so those are extra dimensions."""
    import laspy

    scan, header = sweep.scan, laspy.LasHeader(point_format=6, version="1.4")
    (points, echo), (_, label, instance) = list_points(scan), scan.truth()
    extras = {"ring": points["ring"], "label": label.take(echo), "instance": instance.take(echo)}
    header.global_encoding.wkt = True  # as LAS demands of this point format
    header.scales, header.offsets = np.full(3, LAS_STEP), np.zeros(3)
    header.add_extra_dims([laspy.ExtraBytesParams(name, values.dtype) for name, values in extras.items()])
    cloud = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(points), header=header))
    ranges = scan.echoes.range[:, echo % len(scan.rays)]
    columns = extras | {
        **{axis: points[axis] for axis in "xyz"},
        "intensity": np.rint(points["intensity"] * LAS_INTENSITY_STEP).astype(np.uint16),
        "gps_time": sweep.start_ns / 1e9 + points["time"].astype(float),
        "return_number": 1 + (ranges < scan.echoes.range.take(echo)).sum(axis=0, dtype=np.uint8),
        "number_of_returns": np.isfinite(ranges).sum(axis=0, dtype=np.uint8),
    }
    for name, values in columns.items() if len(points) else ():
        setattr(cloud, name, values)
    cloud.write(path)


def write_kitti(path: Path, sweep: Sweep, run: Run) -> None:
    path.write_bytes(kitti_points(sweep.scan, nuscenes=is_nuscenes(path)).data)


def kitti_points(scan: Scan, *, nuscenes: bool = False) -> Array:
    """float32 x, y, z and reflectance from 0 to 1, beam by beam from the top; or nuScenes' five columns."""
    points = list_points(scan, "beams").points
    rest = (points["intensity"], points["ring"]) if nuscenes else (np.minimum(points["intensity"] / 100, 1),)
    return np.stack([*(points[axis] for axis in "xyz"), *rest], axis=1).astype("<f4", copy=False)


def write_npz(path: Path, sweeps: Iterable[Sweep], run: Run) -> None:
    """Range images with their truth, scans x beams x columns, and the rays: once, if all scans share them."""
    stacks: dict[str, list] = {}
    for sweep in sweeps:
        scan, start_ns, pose = sweep.scan, sweep.start_ns, sweep.start_pose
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
        if run.sensor.pattern:
            if stacks and scan.range.shape != stacks["range"][0].shape:
                raise InputError("the sweeps of a cropped pattern differ in size: write a bag or cloud files")
            images |= ray_arrays(scan)
        if len(scan.echoes.range) > 1:
            images |= {
                "range_2": scan.grid(scan.echoes.range[1]),
                "intensity_2": scan.grid(scan.echoes.intensity[1]),
            }
        for name, value in (images | {"pose": pose, "stamp": start_ns / 1e9}).items():
            stacks.setdefault(name, []).append(value)
    with path.open("wb") as file:  # given a name, numpy would append .npz to .NPZ
        np.savez(file, format=1, **(ray_arrays(scan) | stacks))  # type: ignore[arg-type]


def ray_arrays(scan: Scan) -> dict:
    return {
        "directions": scan.directions,
        "origins": scan.grid(scan.rays.origin),
        "time": scan.grid(scan.rays.time),
    }


WRITERS = {".pcd": write_pcd, ".ply": write_ply, ".las": write_las, ".laz": write_las, ".bin": write_kitti}
