"""The whole street: each frontage gets its lots, its pavement life and its cars."""

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.procedural.street.kit import pick
from lidar_sim_ros.procedural.street.lots import fill_lots
from lidar_sim_ros.procedural.street.roads import LANE, PARKING, Frontage, frontages, route
from lidar_sim_ros.procedural.street.site import TO_ROAD, Site
from lidar_sim_ros.procedural.street.traffic import Loop, oncoming_lane, pavement
from lidar_sim_ros.scene.objects import SceneObject
from lidar_sim_ros.scene.paths import MotionPath

_JUNCTION = 12.0  # metres of kerb kept free for the crossing and the stop line


def build_street(seed: int) -> tuple[list[SceneObject], dict[str, MotionPath], Array]:
    """The objects, the paths of those that move, and points round a free lane from the origin along +x."""
    if seed < 0:
        raise InputError(f"a seed must be 0 or more, not {seed}")
    site, oncoming = Site(np.random.default_rng(seed)), oncoming_lane()
    for frontage in frontages():
        # The side streets are only glimpsed from the loop, so they get fewer triangles.
        density = 1.0 if all(frontage.corners) else 0.3
        fill_lots(site, frontage)
        _line_kerb(site, frontage, density)
        _add_people(site, frontage, density)
        _add_cars(site, frontage, density, oncoming if all(frontage.corners) else None)
    return site.objects, site.paths, route()


def _places(frontage: Frontage, spacing: float) -> Array:
    """Even steps along the kerb, clear of the junctions."""
    count = int((frontage.length - 2 * _JUNCTION) / spacing)
    return frontage.length / 2 + spacing * (np.arange(count) - (count - 1) / 2)


def _line_kerb(site: Site, frontage: Frontage, density: float) -> None:
    rng = site.rng
    for index, x in enumerate(_places(frontage, 8.5)):
        chance = rng.random() / density
        if index % 3 == frontage.on_route:
            site.put("lamp", frontage, x, 0.5, TO_ROAD)
        elif chance < 0.55:
            site.put("tree", frontage, x + rng.uniform(-0.5, 0.5), 0.75)
        elif chance < 0.75:
            site.put("sign", frontage, x, 0.55, 0)
        elif chance < 0.9:
            site.put("bin", frontage, x, 0.6)
    if not all(frontage.corners):  # trees lead the road out of town
        beyond = rng.uniform(8, 22) + rng.choice([0, 25])
        x = frontage.length + beyond if frontage.corners[0] else -beyond
        site.put("tree", frontage, x, rng.uniform(5, 9), mesh=pick(rng, site.garden_trees))
    if frontage.corners[0]:
        site.put("traffic_light", frontage, 7.5, 0.5, 0)
        site.put("sign", frontage, _JUNCTION, 0.55, 0)


def _add_people(site: Site, frontage: Frontage, density: float) -> None:
    rng, loop = site.rng, pavement(frontage) if all(frontage.corners) else None
    for x in np.arange(6, frontage.length - 6, 3.0):
        if rng.random() < 0.16 * density:
            yaw = pick(rng, (0, np.pi)) + rng.normal(0, 0.15)
            site.put("pedestrian", frontage, x + rng.uniform(-1, 1), rng.uniform(1.5, 2.6), yaw, loop=loop)


def _add_cars(site: Site, frontage: Frontage, density: float, lane: Loop | None) -> None:
    rng = site.rng
    for x in _places(frontage, 6.1):
        if rng.random() < 0.42 * density:
            y, yaw = rng.uniform(-0.08, 0.05) - PARKING / 2, np.pi + rng.normal(0, 0.012)
            site.put("car", frontage, x + rng.uniform(-0.4, 0.4), y, yaw)
    for x in () if frontage.on_route else _places(frontage, 17.0):
        if rng.random() < 0.45 * density:
            site.put("car", frontage, x + rng.uniform(-4, 4), -PARKING - LANE / 2, np.pi, loop=lane)
