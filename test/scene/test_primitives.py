"""The simple shapes."""

from collections import Counter

import numpy as np
import pytest

from lidar_sim_ros.scene import primitives


@pytest.mark.parametrize(
    ("mesh", "size", "volume"),
    [
        (primitives.box((1, 2, 3)), (1, 2, 3), 6),
        (primitives.box((-1, 2, 3)), (1, 2, 3), 6),
        (primitives.ellipsoid((1, 2, 3)), (1, 2, 3), np.pi),
        (primitives.cylinder((1, 2, 3)), (1, 2, 3), 1.5 * np.pi),
        (primitives.cylinder((2, 2, 1), segments=4), (2, 2, 1), 2),
        (primitives.cone((1, 2, 3)), (1, 2, 3), np.pi / 2),
        (primitives.capsule(2, 3), (2, 2, 5), 13 / 3 * np.pi),
    ],
)
def test_a_primitive_is_centred_closed_and_wound_outward(mesh, size, volume):
    corners = mesh.triangles.astype(float)
    assert corners.max(axis=(0, 1)) == pytest.approx(np.divide(size, 2))
    assert corners.min(axis=(0, 1)) == pytest.approx(np.divide(size, -2))
    assert np.linalg.det(corners).sum() / 6 == pytest.approx(volume, rel=0.005)
    edges = Counter((tuple(t[i - 1]), tuple(t[i])) for t in corners for i in range(3))
    assert all(count == 1 == edges[end, start] for (start, end), count in edges.items())


def test_a_one_metre_sphere_is_round_to_a_millimetre():
    a, b, c = primitives.ellipsoid((1, 1, 1)).triangles.astype(float).transpose(1, 0, 2)
    normals = np.cross(b - a, c - a)
    assert ((normals * a).sum(axis=1) / np.linalg.norm(normals, axis=1)).min() > 0.499
