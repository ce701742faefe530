"""External clouds for `augment` and the Augmenter to work on."""

from pathlib import Path

import numpy as np

from lidar_sim_ros import Raycaster, Scene, Sensor, pose_from_rpy

COUNT = 3000  # points in a random cloud
FOG_OPTION = "--weather", "fog"


def ideal_cloud():
    """A clean organised cloud of the street, with NaN for the sky, and intensities from 0 to 1."""
    scan = Raycaster(Scene.street(), Sensor.named("32x512")).cast(pose_from_rpy(z=1.73))
    cloud = np.zeros(scan.range.shape, [(name, "<f4") for name in ("x", "y", "z", "intensity")])
    for k, axis in enumerate("xyz"):
        cloud[axis] = np.where(np.isfinite(scan.range), scan.range, np.nan) * scan.directions[..., k]
    cloud["intensity"] = np.random.default_rng(0).integers(0, 150, cloud.shape) / 255
    return cloud


def metres(cloud):
    """The range of each of a record array's points."""
    return np.linalg.norm([cloud[axis].astype(float) for axis in "xyz"], axis=0)


def random_points(near=3, far=70):
    """COUNT x 4 float32: x, y, z and an intensity of 0.5. They are the same at each call."""
    rng = np.random.default_rng(0)
    angle = rng.uniform(0, 6.28, COUNT)
    reach = rng.uniform(near, far, COUNT)
    height = rng.uniform(-1.7, 1, COUNT)
    return np.c_[reach * np.cos(angle), reach * np.sin(angle), height, np.full(COUNT, 0.5)].astype("<f4")


def write_text_ply(path, values, *, fourth="intensity", element="", tail=""):
    """Rows of x, y, z and a `fourth` field. `element` and `tail` declare and hold a further element."""
    properties = "".join(f"property float {name}\n" for name in [*"xyz", fourth])
    header = f"ply\nformat ascii 1.0\nelement vertex {len(values)}\n{properties}{element}end_header\n"
    rows = "".join(" ".join(map(str, row)) + "\n" for row in values)
    Path(path).write_text(header + rows + tail)
