"""Slow, plain float64 geometry that shares no code with the product."""

import numpy as np
from scipy.spatial.transform import Rotation

ZERO = np.zeros(3)


def world_rays(sensor, pose, velocity=ZERO, spin=ZERO):
    time = sensor.rays.time.astype(float)[:, None]
    turn = Rotation.from_rotvec(time * spin) * Rotation.from_matrix(pose[:3, :3])
    origins = pose[:3, 3] + time * velocity + turn.apply(sensor.rays.origin.astype(float))
    return origins, turn.apply(sensor.rays.direction.astype(float))


def brute_force(triangles, origins, directions, near=0.1, far=120.0):
    """Range, triangle and cosine of each ray's first hit, by Möller and Trumbore's test."""
    best, which, cosine = np.full(len(origins), np.inf), np.full(len(origins), -1), np.zeros(len(origins))
    for index, (a, b, c) in enumerate(np.asarray(triangles, float)):
        p, s = np.cross(directions, c - a), origins - a
        q = np.cross(s, b - a)
        with np.errstate(all="ignore"):
            det = p @ (b - a)
            u, v, t = (s * p).sum(1) / det, (q * directions).sum(1) / det, q @ (c - a) / det
            hit = (u >= 0) & (v >= 0) & (u + v <= 1) & (t >= near) & (t <= far) & (t < best)
            best[hit], which[hit] = t[hit], index
            cosine[hit] = np.abs(det[hit]) / np.linalg.norm(np.cross(b - a, c - a))
    return best, which, cosine


def quad(a, b, c, d):
    return np.array([[a, b, c], [a, c, d]], float)


def wall(x, half=1000.0):
    return quad((x, -half, -half), (x, half, -half), (x, half, half), (x, -half, half))


def floor(z=0.0, half=100.0):
    return wall(z, half)[..., [1, 2, 0]]


def room(size):
    """A closed box round the origin."""
    faces = [np.roll(wall(side, 1), axis, 2) for axis in range(3) for side in (-1, 1)]
    return np.concatenate(faces) * np.asarray(size) / 2


def soup(rng, count=120, reach=15.0):
    sizes = rng.choice([0.3, 2.0, 8.0], (count, 1, 1))
    return (rng.uniform(-reach, reach, (count, 1, 3)) + sizes * rng.normal(size=(count, 3, 3))).astype("f4")


def random_pose(rng, reach=3.0):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = (
        Rotation.from_quat(rng.normal(size=4)).as_matrix(),
        rng.uniform(-reach, reach, 3),
    )
    return pose


def angles(sensor):
    x, y, z = sensor.rays.direction.astype(float).T.reshape(3, *sensor.rays.shape)
    return np.degrees(np.arcsin(z)), np.degrees(np.arctan2(y, x))
