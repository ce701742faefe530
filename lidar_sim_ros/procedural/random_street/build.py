"""A whole street from its seed."""

import numpy as np

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.poses import poses_from_rows
from lidar_sim_ros.procedural.random_street.ground import Ground
from lidar_sim_ros.procedural.random_street.plan import draw_plan
from lidar_sim_ros.procedural.random_street.props import Props
from lidar_sim_ros.procedural.random_street.stock import KINDS
from lidar_sim_ros.procedural.random_street.traffic import add_traffic
from lidar_sim_ros.procedural.random_street.verges import fill_verges
from lidar_sim_ros.scene.materials import MATERIALS, MaterialTable
from lidar_sim_ros.scene.objects import SceneObject
from lidar_sim_ros.scene.paths import MotionPath
from lidar_sim_ros.scene.scene import Scene

LONGEST = 10_000.0  # metres
_LEANING = {"car", "hedge", "fence", "wall", "rail", "track", "grass"}
_FOUNDED = {"building", "house"}  # sunk a little, since the ground under them is uneven


def random_street(
    seed: int,
    length: float,
    speed: float,
    *,
    stock: int = 0,
    alone: bool = False,
    materials: MaterialTable = MATERIALS,
) -> tuple[Scene, MotionPath]:
    """A street for a drive of `length` metres at `speed`, and that drive. `stock` seeds the models."""
    if length > LONGEST:
        raise InputError(
            f"a sequence would drive {length:,.0f} m; a random street has at most {LONGEST:,.0f}"
        )
    rng = np.random.default_rng(seed)
    plan = draw_plan(rng, length)
    ground, props = Ground(rng, plan), Props(rng, stock, plan.start, plan.end)
    drive = add_traffic(props, plan, ground, speed, alone=alone)
    fill_verges(props, plan)
    x, across, yaw = np.array([(prop.x, prop.across, prop.yaw) for prop in props.placed]).T
    rows = ground.stand(x, across, yaw, [prop.kind in _LEANING for prop in props.placed])
    rows[:, 2] -= [0.3 * (prop.kind in _FOUNDED) for prop in props.placed]
    objects = [
        SceneObject(name, k, mesh, label=label)
        for k, (name, (mesh, label)) in enumerate(ground.meshes().items())
    ]
    paths = {}
    for number, (prop, pose) in enumerate(
        zip(props.placed, poses_from_rows(rows), strict=True), len(objects)
    ):
        objects.append(
            SceneObject(f"{prop.kind}_{number}", number, prop.mesh, pose, label=KINDS[prop.kind][0])
        )
        paths[objects[-1].name] = prop.path
    scene = Scene(objects, materials=materials)
    scene.follow(paths)
    scene.set_time(0)
    scene.halt()
    return scene, drive
