"""Scans as .pcd, .ply, .las, KITTI .bin and .npz files."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.recfunctions import repack_fields

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.scan import Scan
from lidar_sim_ros.io.clouds.bin_files import is_nuscenes
from lidar_sim_ros.io.clouds.las_files import LAS_INTENSITY_STEP
from lidar_sim_ros.io.clouds.points import list_points
from lidar_sim_ros.io.clouds.sweep import SensorOutput, Sweep

_PLY_TYPES = {"f4": "float", "f8": "double", "u1": "uchar", "u2": "ushort", "i4": "int", "u4": "uint"}
LAS_STEP = 1e-4  # metres


def write_pcd(path: Path, sweep: Sweep, output: SensorOutput) -> None:
    """Write a binary PCD in the run's layout."""
    from pypcd4 import Encoding, MetaData, PointCloud  # slow to import

    points = np.atleast_2d(repack_fields(output.records(sweep)))
    names, codes = zip(*points.dtype.descr, strict=True)  # a code is like "<f4"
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


def write_ply(path: Path, sweep: Sweep, output: SensorOutput) -> None:
    """Write a binary PLY in the run's layout."""
    points = repack_fields(output.records(sweep))
    properties = [f"property {_PLY_TYPES[code[1:]]} {name}" for name, code, *_ in points.dtype.descr]
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {points.size}", *properties]
    path.write_bytes("\n".join([*header, "end_header\n"]).encode() + points.tobytes())


def write_las(path: Path, sweep: Sweep, output: SensorOutput) -> None:
    """Write LAS 1.4 in the sensor's frame. Our classes differ from LAS's, so they are an extra dimension."""
    import laspy  # slow to import

    scan = sweep.scan
    points, echo = list_points(scan)
    _, label, object_id = scan.truth()
    extras = {"ring": points["ring"], "label": label.take(echo), "instance": object_id.take(echo)}

    header = laspy.LasHeader(point_format=6, version="1.4")
    header.global_encoding.wkt = True  # as LAS demands of this point format
    header.scales = np.full(3, LAS_STEP)
    header.offsets = np.zeros(3)
    header.add_extra_dims([laspy.ExtraBytesParams(name, values.dtype) for name, values in extras.items()])

    ranges_on_ray = scan.echoes.range[:, echo % len(scan.rays)]  # echoes x points
    is_nearer = ranges_on_ray < scan.echoes.range.take(echo)
    dimensions = extras | {
        **{axis: points[axis] for axis in "xyz"},
        "intensity": np.rint(points["intensity"] * LAS_INTENSITY_STEP).astype(np.uint16),
        "gps_time": sweep.start_ns / 1e9 + points["time"].astype(float),
        "return_number": 1 + is_nearer.sum(axis=0, dtype=np.uint8),
        "number_of_returns": np.isfinite(ranges_on_ray).sum(axis=0, dtype=np.uint8),
    }
    cloud = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(points), header=header))
    if len(points):  # laspy cannot assign to an empty cloud
        for name, values in dimensions.items():
            setattr(cloud, name, values)
    cloud.write(path)


def write_kitti(path: Path, sweep: Sweep, output: SensorOutput) -> None:
    """Write a .bin as KITTI has it, or a .pcd.bin as nuScenes has it."""
    path.write_bytes(kitti_points(sweep.scan, nuscenes=is_nuscenes(path)).data)


def kitti_points(scan: Scan, *, nuscenes: bool = False) -> Array:
    """A scan's returns, beam by beam from the top.

    Args:
        scan: A scan on the CPU.
        nuscenes: Whether to give nuScenes' columns instead of KITTI's.

    Returns:
        float32 rows of x, y and z in metres. KITTI's then have the reflectance from 0 to 1, and nuScenes'
        the intensity from 0 to 255 and the ring.
    """
    points = list_points(scan, order="beams").points
    columns = [points[axis] for axis in "xyz"]
    if nuscenes:
        columns += [points["intensity"], points["ring"]]
    else:
        columns.append(np.minimum(points["intensity"] / 100, 1))
    return np.stack(columns, axis=1).astype("<f4", copy=False)


def write_npz(path: Path, sweeps: Iterable[Sweep], output: SensorOutput) -> None:
    """Write range images with their truth as scans x beams x columns. Rays that repeat are written once."""
    stacks: dict[str, list] = defaultdict(list)
    for sweep in sweeps:
        scan = sweep.scan
        arrays = _main_images(scan)
        if output.sensor.pattern:
            if stacks and scan.range.shape != stacks["range"][0].shape:
                raise InputError("the sweeps of a cropped pattern differ in size: write a bag or cloud files")
            arrays |= ray_arrays(scan)
        if len(scan.echoes.range) > 1:
            arrays["range_2"] = scan.grid(scan.echoes.range[1])
            arrays["intensity_2"] = scan.grid(scan.echoes.intensity[1])
        arrays["pose"] = sweep.start_pose
        arrays["stamp"] = sweep.start_ns / 1e9
        for name, value in arrays.items():
            stacks[name].append(value)
    content: dict[str, Any] = ray_arrays(scan) | stacks
    with path.open("wb") as file:  # given a name, numpy would append .npz to .NPZ
        np.savez(file, format=1, **content)


def _main_images(scan: Scan) -> dict[str, Any]:
    true_range, label, object_id = scan.truth()
    return {
        "range": scan.range,
        "intensity": scan.intensity,
        "true_range": scan.grid(true_range[0]),
        "label": scan.grid(label[0]),
        "object": scan.grid(object_id[0]),
        "material": scan.grid(scan.hits.material[0]),
        "loss": scan.grid(scan.loss),
    }


def ray_arrays(scan: Scan) -> dict[str, Any]:
    """A scan's rays as beams x columns, under their names in .npz files."""
    return {
        "directions": scan.directions,
        "origins": scan.grid(scan.rays.origin),
        "time": scan.grid(scan.rays.time),
    }


# The formats that have one file for each sweep, by suffix.
WRITERS = {".pcd": write_pcd, ".ply": write_ply, ".las": write_las, ".laz": write_las, ".bin": write_kitti}
