"""What stands behind the built-in street's pavements: terraces, houses with gardens, and greens.

A lot reaches from `start` to `end` metres along its frontage.
"""

import numpy as np

from lidar_sim_ros.procedural.draws import Random, any_yaw, pick
from lidar_sim_ros.procedural.models import furniture, plants
from lidar_sim_ros.procedural.models.buildings import SideWall, house, town_building
from lidar_sim_ros.procedural.placement import Site
from lidar_sim_ros.procedural.street.roads import PAVEMENT, TO_ROAD, Frontage

_DEPTH = 15.0  # metres, of a lot
_MEAN_WIDTH = 17.0  # metres
# A terrace's side wall, by what is next to it. Beside anything else it is "open".
_SIDE_WALLS: dict[str, SideWall] = {"terrace": "attached", "junction": "street"}


def fill_lots(site: Site, frontage: Frontage) -> None:
    """Divide a frontage into lots, and build on each."""
    rng = site.rng
    end = frontage.length
    if frontage.ends_at_junction:  # the corner lot belongs to the frontage that starts there
        end -= PAVEMENT + _DEPTH + 1
    widths = rng.uniform(0.8, 1.2, max(1, round((end - PAVEMENT) / _MEAN_WIDTH)))
    edges = PAVEMENT + (end - PAVEMENT) * np.append(0, np.cumsum(widths)) / widths.sum()
    uses = _draw_uses(rng, frontage, len(widths))
    neighbours = ["junction" if frontage.starts_at_junction else "", *uses, ""]
    for index, use in enumerate(uses):
        lot_start, lot_end = edges[index : index + 2]
        if use == "terrace":
            left = _SIDE_WALLS.get(neighbours[index], "open")
            right = _SIDE_WALLS.get(neighbours[index + 2], "open")
            _terrace(site, lot_start, lot_end, (left, right))
        elif use == "house":
            _house(site, lot_start, lot_end)
        else:
            _green(site, lot_start, lot_end)
        # Near a corner, the ground behind these lots belongs to the next frontage.
        if 2 * _DEPTH < lot_start < end - 1.5 * _DEPTH and rng.random() < 0.7:
            put_garden_tree(site, lot_start, PAVEMENT + _DEPTH + rng.uniform(4, 14))


def put_garden_tree(site: Site, along: float, across: float) -> None:
    """Stand a tree that is too large for a pavement."""
    site.put("tree", along, across, mesh=site.placement.draw("garden_tree"))


def _draw_uses(rng: Random, frontage: Frontage, count: int) -> list[str]:
    """What each lot holds. Terraces and houses come in runs, with a green here and there."""
    uses = []
    in_terrace = rng.random() < (0.4 if frontage.on_route else 0.8)
    for _ in range(count):
        if rng.random() < 0.1:
            uses.append("green")
        else:
            uses.append("terrace" if in_terrace else "house")
        if rng.random() < 0.2:
            in_terrace = not in_terrace
    if frontage.starts_at_junction:
        uses[0] = "terrace"
    return uses


def _terrace(site: Site, start: float, end: float, sides: tuple[SideWall, SideWall]) -> None:
    rng = site.rng
    end -= 2.5 if rng.random() < 0.2 else 0.12  # an alley, or just enough that no walls coincide
    is_first_lot = start == PAVEMENT
    depth = _DEPTH - 0.5 if is_first_lot else rng.uniform(10, _DEPTH - 1)
    mesh = town_building(rng, end - start, depth, sides)
    site.put("building", (start + end) / 2, PAVEMENT - rng.uniform(0.02, 0.2), yaw=TO_ROAD, mesh=mesh)


def _house(site: Site, start: float, end: float) -> None:
    rng = site.rng
    width = min(end - start - 5.5, rng.uniform(9, 12))
    front = PAVEMENT + rng.uniform(5, 6.5)
    mesh = house(rng, width, rng.uniform(7, 8.3))
    site.put("building", start + 1 + width / 2, front, yaw=TO_ROAD, mesh=mesh)

    driveway = end - 2.2
    site.put("driveway", driveway, PAVEMENT, yaw=-TO_ROAD, mesh=furniture.driveway())
    if rng.random() < 0.4:
        site.put("car", driveway, PAVEMENT + rng.uniform(3.5, 6), yaw=pick(rng, (TO_ROAD, -TO_ROAD)))

    _boundary(site, start + 0.4, driveway - 1.8)
    if rng.random() < 0.5:
        site.put("tree", start + rng.uniform(2.5, 4), PAVEMENT + 2.3, yaw=any_yaw(rng))
    site.put("bush", driveway - rng.uniform(2.8, 3.6), front - rng.uniform(1.2, 3), yaw=any_yaw(rng))


def _green(site: Site, start: float, end: float) -> None:
    rng = site.rng
    middle = (start + end) / 2
    for along, depth in ((start + 4, 4), (end - 4, 6), (middle, 12)):
        put_garden_tree(site, along, PAVEMENT + depth + rng.uniform(-1, 1))
    _boundary(site, start + 0.4, middle - 1.5)
    site.put("bench", middle + 1, PAVEMENT + 0.6, yaw=TO_ROAD)
    site.put("bush", end - 2, PAVEMENT + 1.5, yaw=any_yaw(rng))


def _boundary(site: Site, start: float, end: float) -> None:
    """A hedge or a fence behind the pavement, made to measure."""
    kind, make = pick(site.rng, (("hedge", plants.hedge), ("fence", furniture.fence)))
    site.put(kind, start, PAVEMENT + 0.4, yaw=0, mesh=make(site.rng, end - start))
