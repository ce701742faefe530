"""The benchmarks' scenes."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import trimesh

from lidar_sim_ros import Scene, pose_from_rpy
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.poses import transform
from lidar_sim_ros.scene.surfaces import quads

WAREHOUSE = "small_warehouse/worlds/small_warehouse.world"
INDOORS = (0.3, 0.2, 1, 0.3), (-3.1, -3.3, 1, 1.1), (1.2, -6.4, 1, 2.5), (-3.4, 5.3, 1, 4)  # x, y, z, yaw
OUTDOORS = (0.3, 0.2, 1.8, 0.3), (-21.1, -1.3, 1.8, 0.02), (13.2, 1.4, 1.8, 2.5), (33.4, -0.7, 1.8, 4)
# Models, metres apart along a road, and metres from its middle.
ROWS = (
    (("house_1", "house_2", "house_3"), 21, 18),
    (("oak_tree", "pine_tree"), 14, 9.5),
    (("suv", "hatchback", "pickup", "prius_hybrid"), 11, 5),
    (("lamp_post",), 30, 6.8),
)


class Case(NamedTuple):
    scene: Scene
    poses: list[Array]


class Plan(NamedTuple):
    roads: int
    reach: int  # half their length, in metres
    people: int
    cells: int  # along each side of the ground
    splits: int  # times that each triangle of a model is cut into four


STREETS = {
    "100k": Plan(1, 60, 1, 80, 0),
    "1M": Plan(5, 120, 17, 250, 0),
    "5M": Plan(5, 120, 30, 500, 1),
    "fine": Plan(1, 60, 1, 400, 3),  # the small street, cut finer than the rays
}
SCENES = "warehouse", "built-in", *STREETS


def load_case(name: str, folder: Path) -> Case:
    if name in STREETS:
        scene = Scene.from_triangles(large_street(folder, STREETS[name]))
    else:
        scene = Scene.street() if name == "built-in" else Scene.load(folder / WAREHOUSE)
    spots = INDOORS if name == "warehouse" else OUTDOORS
    return Case(scene, [pose_from_rpy(x, y, z, yaw=yaw) for x, y, z, yaw in spots])


def large_street(folder: Path, plan: Plan = STREETS["1M"]) -> Array:
    """Roads lined with Gazebo's models, on gently rolling ground."""
    rng = np.random.default_rng(0)
    parts = []
    for names, gap, offset in ROWS:
        models = [Scene.load(folder / "gazebo_models" / name).triangles() for name in names]
        for y in (
            52 * (road - plan.roads // 2) + side * offset for road in range(plan.roads) for side in (-1, 1)
        ):
            for x in range(-plan.reach, plan.reach, gap):
                choice = rng.integers(len(names))
                yaw = rng.uniform(0, 6.28) if "tree" in names[choice] else rng.normal(0, 0.05)
                yaw += np.pi / 2 * (names[choice] == "prius_hybrid")  # the others' files turn them
                parts.append(transform(pose_from_rpy(x + rng.uniform(0, 3), y, yaw=yaw), models[choice]))
    person = Scene.load(folder / "person/SKIN_man_blue_shirt.dae").triangles()
    for _ in range(plan.people):
        place = pose_from_rpy(
            rng.uniform(-0.6 * plan.reach, 0.6 * plan.reach),
            rng.choice([-7.5, 7.5]),
            -person[..., 2].min(),
            yaw=rng.uniform(0, 6.28),
        )
        parts.append(transform(place, person))
    mesh = np.concatenate(parts, dtype=np.float32)
    for _ in range(plan.splits):
        a, b, c = mesh.transpose(1, 0, 2)
        ab, bc, ca = (a + b) / 2, (b + c) / 2, (c + a) / 2
        mesh = np.stack([a, ab, ca, ab, b, bc, ca, bc, c, ab, bc, ca], 1).reshape(-1, 3, 3)
    x, y = np.meshgrid(*[np.linspace(-125, 125, plan.cells + 1)] * 2)
    p = np.dstack([x, y, 0.04 * np.sin(0.31 * x) * np.cos(0.23 * y)])
    return np.concatenate(
        [quads(np.stack([p[:-1, :-1], p[:-1, 1:], p[1:, 1:], p[1:, :-1]], 2)), mesh], dtype=np.float32
    )


def save(triangles: Array, path: Path) -> None:
    corners = triangles.reshape(-1, 3)
    trimesh.Trimesh(corners, np.arange(len(corners)).reshape(-1, 3), process=False).export(path)
