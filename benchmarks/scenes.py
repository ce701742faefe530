"""The benchmarks' scenes. `python -m benchmarks.scenes SCENES OUT.ply` saves the large street."""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import trimesh

from lidar_sim_ros import Scene, pose_from_rpy
from lidar_sim_ros.arrays import Array
from lidar_sim_ros.poses import transform
from lidar_sim_ros.scene.surfaces import quads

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


def cases(folder: Path) -> dict[str, Case]:
    def case(scene: Scene, spots: tuple) -> Case:
        return Case(scene, [pose_from_rpy(x, y, z, yaw=yaw) for x, y, z, yaw in spots])

    return {
        "Warehouse": case(Scene.load(folder / "small_warehouse/worlds/small_warehouse.world"), INDOORS),
        "Built-in street": case(Scene.street(), OUTDOORS),
        "1M street": case(Scene.from_triangles(large_street(folder)), OUTDOORS),
    }


def large_street(folder: Path) -> Array:
    """A million triangles: five roads lined with Gazebo's models, on gently rolling ground."""
    rng, parts = np.random.default_rng(0), []
    for names, gap, offset in ROWS:
        models = [Scene.load(folder / "gazebo_models" / name).triangles() for name in names]
        for y in (52 * road + side * offset for road in range(-2, 3) for side in (-1, 1)):
            for x in range(-120, 120, gap):
                choice = rng.integers(len(names))
                yaw = rng.uniform(0, 6.28) if "tree" in names[choice] else rng.normal(0, 0.05)
                yaw += np.pi / 2 * (names[choice] == "prius_hybrid")  # the others' files turn them
                parts.append(transform(pose_from_rpy(x + rng.uniform(0, 3), y, yaw=yaw), models[choice]))
    person = Scene.load(folder / "person/SKIN_man_blue_shirt.dae").triangles()
    for _ in range(17):
        place = pose_from_rpy(
            rng.uniform(-72, 72), rng.choice([-7.5, 7.5]), -person[..., 2].min(), yaw=rng.uniform(0, 6.28)
        )
        parts.append(transform(place, person))
    x, y = np.meshgrid(*[np.linspace(-125, 125, 251)] * 2)
    p = np.dstack([x, y, 0.04 * np.sin(0.31 * x) * np.cos(0.23 * y)])
    return np.concatenate(
        [quads(np.stack([p[:-1, :-1], p[:-1, 1:], p[1:, 1:], p[1:, :-1]], 2)), *parts], dtype=np.float32
    )


if __name__ == "__main__":
    corners = large_street(Path(sys.argv[1])).reshape(-1, 3)
    trimesh.Trimesh(corners, np.arange(len(corners)).reshape(-1, 3), process=False).export(sys.argv[2])
