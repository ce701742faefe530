"""Published figures and stored data sets depend on the street that each seed gives."""

import zlib

import numpy as np
import pytest

from lidar_sim_ros import Scene
from lidar_sim_ros.procedural.random_street.build import random_street


def summary(scene):
    """The counts of objects and triangles, a checksum of names, ids and classes, and a mean coordinate."""
    scene.set_time(7)
    triangles = scene.triangles()
    names = " ".join(f"{item.name}:{item.id}:{int(item.label)}" for item in scene.members)
    return len(scene.members), len(triangles), zlib.crc32(names.encode()), np.abs(triangles).mean()


@pytest.mark.parametrize(
    ("seed", "wanted"), [(0, (438, 198765, 862872476, 39.96443)), (1, (485, 202330, 4072813239, 38.81518))]
)
def test_the_built_in_street_stays_the_same(seed, wanted):
    assert summary(Scene.street(seed)) == pytest.approx(wanted, abs=2e-5)


@pytest.mark.parametrize(
    ("seed", "wanted"),
    [
        (0, (514, 215350, 2297021113, 41.45856)),
        (1, (494, 205240, 336846393, 35.40402)),
        (2, (513, 248961, 3333745542, 37.68765)),
        (3, (442, 259497, 3001788339, 41.54298)),
    ],
)
def test_a_random_street_stays_the_same(seed, wanted):
    scene, _ = random_street(seed, 100, 10)
    assert summary(scene) == pytest.approx(wanted, abs=2e-5)
