"""The objects placed so far, and the stock of meshes that they share."""

from collections import Counter

import numpy as np

from lidar_sim_ros.procedural.street import furniture, plants
from lidar_sim_ros.procedural.street.cars import car_fleet
from lidar_sim_ros.procedural.street.kit import Random, pick, pose_at
from lidar_sim_ros.procedural.street.people import pedestrian
from lidar_sim_ros.procedural.street.roads import KERB_HEIGHT, Frontage, surfaces
from lidar_sim_ros.procedural.street.traffic import Loop
from lidar_sim_ros.scene.mesh import Mesh
from lidar_sim_ros.scene.objects import SceneObject
from lidar_sim_ros.scene.paths import MotionPath

TO_ROAD = -np.pi / 2  # the yaw, on a frontage, of something that faces the road


class Site:
    def __init__(self, rng: Random) -> None:
        self.rng = rng
        self.objects = [SceneObject(name, i, mesh) for i, (name, mesh) in enumerate(surfaces().items())]
        self.paths: dict[str, MotionPath] = {}
        self._counts: Counter[str] = Counter()
        self.garden_trees = [plants.broadleaf(rng, radius) for radius in (2.8, 3.2, 3.6)]
        self.garden_trees += [plants.conifer(rng) for _ in range(2)]
        self._stock = {
            "car": car_fleet(),
            "pedestrian": [pedestrian(rng) for _ in range(12)],
            "tree": [plants.broadleaf(rng, radius) for radius in (1.9, 2.1, 2.2, 2.4, 2.5)],
            "bush": [plants.bush(rng) for _ in range(3)],
            "sign": furniture.signs(),
            "lamp": [furniture.lamp()],
            "traffic_light": [furniture.traffic_light()],
            "bin": [furniture.litter_bin()],
            "bench": [furniture.bench()],
        }

    def put(
        self,
        kind: str,
        frontage: Frontage,
        x: float,
        y: float,
        yaw: float | None = None,
        mesh: Mesh | None = None,
        loop: Loop | None = None,
    ) -> None:
        """Stand something on a frontage. Unless they are given, its mesh and its yaw are drawn at random."""
        yaw = self.rng.uniform(0, 2 * np.pi) if yaw is None else yaw
        mesh = pick(self.rng, self._stock[kind]) if mesh is None else mesh
        pose = frontage.pose @ pose_at(x, y, KERB_HEIGHT if y > 0 else 0, yaw)
        name = f"{kind}_{self._counts[kind]}"
        if loop:
            self.paths[name] = loop.from_near(pose[:3, 3])
            pose = self.paths[name](0)
        self.objects.append(SceneObject(name, len(self.objects), mesh, pose))
        self._counts[kind] += 1
