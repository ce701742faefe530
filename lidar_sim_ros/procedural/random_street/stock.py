"""The models that streets share, so that a new street needs a BVH for its ground alone."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from lidar_sim_ros.core.labels import Label
from lidar_sim_ros.procedural.street import buildings, cars, furniture, people, plants
from lidar_sim_ros.procedural.street.kit import Random, pick
from lidar_sim_ros.scene.mesh import Mesh

SEGMENT = 6.0  # metres of a fence, hedge, wall or rail
BY_MATERIAL = Label.UNLABELLED


def _person(rng: Random) -> Mesh:
    girth, height = rng.uniform(0.95, 1.25), rng.uniform(0.65, 0.9) if rng.random() < 0.1 else 1
    return people.pedestrian(rng).scaled(height * np.array([girth * rng.uniform(1, 1.2), girth, 1]))


def _tree(rng: Random) -> Mesh:
    mesh = plants.conifer(rng) if rng.random() < 0.2 else plants.broadleaf(rng, rng.uniform(1.6, 4))
    return mesh.scaled(rng.uniform(0.4, 1.5))


def _building(rng: Random) -> Mesh:
    return buildings.town_building(rng, rng.uniform(11, 26), rng.uniform(9, 13), ("open", "open"))


# Each kind's class, how many models of it there are, and what makes one.
KINDS: dict[str, tuple[Label, int, Callable[[Random], Mesh]]] = {
    "car": (Label.CAR, 60, cars.random_car),
    "bus": (Label.BUS, 3, cars.bus),
    "truck": (Label.TRUCK, 5, cars.lorry),
    "pedestrian": (Label.PERSON, 40, _person),
    "cyclist": (Label.BICYCLIST, 10, people.cyclist),
    "bicycle": (Label.BICYCLE, 2, people.bicycle),
    "building": (Label.BUILDING, 16, _building),
    "house": (Label.BUILDING, 12, lambda rng: buildings.house(rng, rng.uniform(8, 13), rng.uniform(7, 9))),
    "tree": (BY_MATERIAL, 16, _tree),
    "bush": (BY_MATERIAL, 24, lambda rng: plants.thicket(rng, rng.uniform((0.6, 0.6, 0.6), (4.5, 2.5, 2.2)))),
    "shrub": (BY_MATERIAL, 12, lambda rng: plants.thicket(rng, rng.uniform((0.4, 0.4, 1), (1, 1, 2.4)))),
    "thicket": (BY_MATERIAL, 10, lambda rng: plants.thicket(rng, rng.uniform((4, 3, 2.5), (8, 5, 6)))),
    "grass": (BY_MATERIAL, 6, plants.tall_grass),
    "hedge": (BY_MATERIAL, 8, lambda rng: plants.hedge(rng, SEGMENT).scaled(rng.uniform(1, (1, 2.2, 1.5)))),
    "fence": (
        Label.FENCE,
        8,
        lambda rng: furniture.fence(rng, SEGMENT).scaled((1, 1, rng.uniform(0.8, 1.6))),
    ),
    "wall": (Label.FENCE, 8, lambda rng: furniture.wall(rng, SEGMENT)),
    "rail": (Label.FENCE, 1, lambda _: furniture.guard_rail(SEGMENT)),
    "track": (Label.OTHER_GROUND, 1, lambda _: furniture.tram_track(SEGMENT)),
    "post": (Label.POLE, 16, furniture.post),
    "lamp": (Label.POLE, 2, lambda rng: furniture.lamp().scaled(rng.uniform(0.7, 1.3))),
    "traffic_light": (Label.POLE, 1, lambda _: furniture.traffic_light()),
    "sign": (Label.TRAFFIC_SIGN, 10, lambda rng: pick(rng, furniture.signs()).scaled(rng.uniform(0.5, 1.2))),
    "clutter": (Label.OTHER_OBJECT, 40, furniture.clutter),
    "bench": (Label.OTHER_OBJECT, 1, lambda _: furniture.bench()),
    "bin": (Label.OTHER_OBJECT, 2, lambda rng: furniture.litter_bin().scaled(rng.uniform(0.9, 1.3))),
}


@lru_cache(maxsize=sum(count for _, count, _ in KINDS.values()))
def model(seed: int, kind: str, number: int) -> Mesh:
    return KINDS[kind][2](np.random.default_rng([seed, number, *kind.encode()]))
