"""What stands behind the pavement: terraces, houses with gardens, and greens."""

import numpy as np

from lidar_sim_ros.procedural.street import furniture, plants
from lidar_sim_ros.procedural.street.buildings import Side, house, town_building
from lidar_sim_ros.procedural.street.kit import pick
from lidar_sim_ros.procedural.street.roads import PAVEMENT, Frontage
from lidar_sim_ros.procedural.street.site import TO_ROAD, Site
from lidar_sim_ros.scene.mesh import Mesh
from lidar_sim_ros.scene.surfaces import box_triangles

_DEPTH = 15.0  # of a lot
_WIDTH = 17.0  # of a lot, on average
_SIDES: dict[str, Side] = {"town": "attached", "corner": "street"}  # by the neighbour


def fill_lots(site: Site, frontage: Frontage) -> None:
    """A corner belongs to the frontage that starts there, so each stops a lot's depth short of its end."""
    rng = site.rng
    start, end = PAVEMENT, frontage.length - (PAVEMENT + _DEPTH + 1) * frontage.corners[1]
    shares = rng.uniform(0.8, 1.2, max(1, round((end - start) / _WIDTH)))
    edges = start + (end - start) * np.append(0, np.cumsum(shares)) / shares.sum()
    kinds = []
    in_town = rng.random() < (0.4 if frontage.on_route else 0.8)
    for _ in shares:
        kinds.append("green" if rng.random() < 0.1 else "town" if in_town else "house")
        in_town ^= rng.random() < 0.2
    if frontage.corners[0]:
        kinds[0] = "town"
    for index, kind in enumerate(kinds):
        x0, x1 = edges[index : index + 2]
        if kind == "town":
            before, _, after = ["corner" if frontage.corners[0] else "", *kinds, ""][index : index + 3]
            _terrace(site, frontage, x0, x1, (_SIDES.get(before, "open"), _SIDES.get(after, "open")))
        else:
            (_house if kind == "house" else _green)(site, frontage, x0, x1)
        # Near a corner, what is behind this frontage's lots is the next one's.
        if 2 * _DEPTH < x0 < end - 1.5 * _DEPTH and rng.random() < 0.7:
            y = PAVEMENT + _DEPTH + rng.uniform(4, 14)
            site.put("tree", frontage, x0, y, mesh=pick(rng, site.garden_trees))


def _terrace(site: Site, frontage: Frontage, x0: float, x1: float, sides: tuple[Side, Side]) -> None:
    rng = site.rng
    x1 -= 2.5 if rng.random() < 0.2 else 0.12  # an alley, or just enough that no walls coincide
    depth = _DEPTH - 0.5 if x0 == PAVEMENT else rng.uniform(10, _DEPTH - 1)
    mesh = town_building(rng, x1 - x0, depth, sides)
    site.put("building", frontage, (x0 + x1) / 2, PAVEMENT - rng.uniform(0.02, 0.2), TO_ROAD, mesh)


def _house(site: Site, frontage: Frontage, x0: float, x1: float) -> None:
    rng, drive = site.rng, x1 - 2.2
    width, front = min(x1 - x0 - 5.5, rng.uniform(9, 12)), PAVEMENT + rng.uniform(5, 6.5)
    site.put("building", frontage, x0 + 1 + width / 2, front, TO_ROAD, house(rng, width, rng.uniform(7, 8.3)))
    slab = Mesh(box_triangles((0, -1.5, -0.05), (9, 1.5, 0.005)), "concrete")
    site.put("driveway", frontage, drive, PAVEMENT, -TO_ROAD, slab)
    if rng.random() < 0.4:
        site.put("car", frontage, drive, PAVEMENT + rng.uniform(3.5, 6), pick(rng, (TO_ROAD, -TO_ROAD)))
    _boundary(site, frontage, x0 + 0.4, drive - 1.8)
    if rng.random() < 0.5:
        site.put("tree", frontage, x0 + rng.uniform(2.5, 4), PAVEMENT + 2.3)
    site.put("bush", frontage, drive - rng.uniform(2.8, 3.6), front - rng.uniform(1.2, 3))


def _green(site: Site, frontage: Frontage, x0: float, x1: float) -> None:
    rng, middle = site.rng, (x0 + x1) / 2
    for x, y in ((x0 + 4, 4), (x1 - 4, 6), (middle, 12)):
        site.put("tree", frontage, x, PAVEMENT + y + rng.uniform(-1, 1), mesh=pick(rng, site.garden_trees))
    _boundary(site, frontage, x0 + 0.4, middle - 1.5)
    site.put("bench", frontage, middle + 1, PAVEMENT + 0.6, TO_ROAD)
    site.put("bush", frontage, x1 - 2, PAVEMENT + 1.5)


def _boundary(site: Site, frontage: Frontage, x0: float, x1: float) -> None:
    kind, make = pick(site.rng, (("hedge", plants.hedge), ("fence", furniture.fence)))
    site.put(kind, frontage, x0, PAVEMENT + 0.4, 0, make(site.rng, x1 - x0))
