"""The built-in street."""

from functools import cache
from itertools import combinations

import numpy as np
import pytest
from scipy.spatial import cKDTree

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.scene.materials import MATERIALS
from lidar_sim_ros.scene.scene import Scene

street = cache(Scene.street)
SEEDS = range(3)


def of_kind(scene, kind):
    return [item for name, item in scene.objects.items() if name.rstrip("_0123456789") == kind]


def normals(triangles):
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])


def covers(triangles, points):
    """For each point, which of the upward triangles lie strictly over or under it."""
    corners = triangles[..., 0].astype(float) + 1j * triangles[..., 1]
    edges = np.roll(corners, -1, axis=1) - corners
    return np.array([((edges.conj() * (x + 1j * y - corners)).imag > 0).all(axis=1) for x, y in points])


def test_a_seed_fixes_the_street():
    assert np.array_equal(Scene.street(0).triangles(), street(0).triangles())
    assert not np.array_equal(street(1).triangles(), street(0).triangles())
    with pytest.raises(InputError, match="seed"):
        Scene.street(-1)


@pytest.mark.parametrize("seed", SEEDS)
def test_it_keeps_to_its_budget(seed):
    objects = list(street(seed).objects.values())
    assert 150_000 < sum(len(item.mesh) for item in objects) < 250_000
    assert [item.id for item in objects] == list(range(len(objects)))
    assert 2 * len({item.mesh for item in objects}) < len(objects) <= 600


@pytest.mark.parametrize(
    ("kind", "heights", "materials"),
    [
        ("car", (1.4, 2.1), {"glass", "rubber", "retroreflector"}),
        ("pedestrian", (1.5, 1.95), {"skin"}),
        ("tree", (5, 13), {"bark", "foliage"}),
        ("building", (4, 25), {"glass", "wood"}),
        ("sign", (2.5, 3.2), {"retroreflector", "metal"}),
        ("lamp", (7, 9), {"metal"}),
    ],
)
def test_things_are_life_size_and_stand_on_the_ground(kind, heights, materials):
    items = of_kind(street(0), kind)
    assert len(items) >= 20
    for item in items:
        z = item.mesh.triangles[..., 2]
        assert abs(z.min()) < 0.1
        assert heights[0] < z.max() < heights[1]
        assert materials <= {MATERIALS.names[index] for index in np.unique(item.mesh.materials)}


def test_the_route_is_a_smooth_loop_from_the_origin():
    route = street(0).route
    steps = (np.roll(route, -1, axis=0) - route) @ (1, 1j, 0)
    turns = np.angle(np.roll(steps, -1) / steps)
    assert route[:2] == pytest.approx(np.array([[0, 0, 0], [1, 0, 0]]), abs=0.01)
    assert not route[:, 2].any()
    assert np.abs(steps) == pytest.approx(1, abs=0.01)
    assert np.abs(turns).max() < 1 / 8
    assert turns.sum() == pytest.approx(2 * np.pi)


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_stands_near_the_route(seed):
    scene = street(seed)
    triangles = scene.triangles()
    z = triangles[..., 2]
    low = triangles[(z.max(axis=1) > 0.01) & (z.min(axis=1) < 3.5)][..., :2]
    samples = np.concatenate([low.reshape(-1, 2), low.mean(axis=1)])
    distances, _ = cKDTree(scene.route[:, :2]).query(samples, distance_upper_bound=2)
    assert distances.min() > np.hypot(1.3, 0.5)  # the route's points are 1 m apart


def test_the_route_runs_on_the_road_and_the_ground_has_no_holes_or_coplanar_layers():
    scene = street(0)
    rng = np.random.default_rng(0)
    names = ("road", "markings", "kerb", "pavement", "ground")
    ground = np.concatenate([scene.objects[name].mesh.triangles for name in names])
    assert (normals(ground)[:, 2] > 0).all()
    assert ground[covers(ground, scene.route[:, :2] + 1e-3).any(axis=0), :, 2].max() < 0.005
    far = rng.uniform((-330, -250), (330, 340), (300, 2))
    junction = rng.uniform((65, -15), (95, 15), (900, 2))
    for layers in covers(ground, np.concatenate([far, junction])):
        heights = ground[layers, :, 2].mean(axis=1)
        assert len(heights) > 0
        assert (np.diff(np.sort(heights)) > 0.002).all()


@pytest.mark.parametrize("kind", ["car", "building", "bin", "pedestrian"])
def test_what_is_seen_from_outside_faces_outward(kind):
    rng = np.random.default_rng(0)
    backs = []
    for item in of_kind(street(0), kind)[:8]:
        triangles = item.mesh.triangles.astype(float)
        normal = normals(triangles)
        low, high = triangles.min(axis=(0, 1)), triangles.max(axis=(0, 1))
        for azimuth in rng.uniform(0, 2 * np.pi, 40):
            to_eye = np.array([np.cos(azimuth), np.sin(azimuth), rng.uniform(0, 0.5)])
            from_eye = triangles - (rng.uniform(low, high) + 100 * to_eye)
            sides = np.cross(from_eye, np.roll(from_eye, -1, axis=1)) @ to_eye
            hit = np.flatnonzero((sides > 0).all(axis=1) | (sides < 0).all(axis=1))
            if len(hit):
                facing = normal[hit] @ to_eye
                distances = -(normal[hit] * from_eye[hit, 0]).sum(axis=1) / facing
                backs.append(facing[distances.argmin()] < 0)
    assert len(backs) > 100
    assert np.mean(backs) < 0.02


@pytest.mark.parametrize("seed", SEEDS)
def test_cars_people_and_buildings_do_not_stand_in_each_other(seed):
    boxes = {}
    for kind in ("car", "pedestrian", "building", "fence"):
        for item in of_kind(street(seed), kind):
            corners = item.mesh.triangles.reshape(-1, 3)
            feet = corners[corners[:, 2] < 1] @ item.pose[:2, :3].T + item.pose[:2, 3]
            boxes[item.name] = (*feet.min(axis=0), *feet.max(axis=0))
    clashes = [
        (first, second)
        for (first, a), (second, b) in combinations(boxes.items(), 2)
        if all(min(a[i + 2], b[i + 2]) - max(a[i], b[i]) > 0.05 for i in (0, 1))
    ]
    assert clashes == []
