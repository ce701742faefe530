"""Sets a robot down on the floor."""

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.poses import pose_from_rpy
from lidar_sim_ros.scene.mesh import MAX_COORDINATE
from lidar_sim_ros.simulation.driving.chassis import Chassis
from lidar_sim_ros.simulation.driving.collisions import NONE, touched
from lidar_sim_ros.simulation.driving.ground import heights_below, lay_down
from lidar_sim_ros.simulation.driving.rigid import pose_at, pose_numbers
from lidar_sim_ros.simulation.driving.surroundings import Surroundings, box_round

SUNKEN = 0.15  # metres that a floor may be above the height that was given, since few are at exactly zero
ELBOW_ROOM = 0.3  # metres round a robot whose place nobody chose
SEARCH = np.arange(-4, 4.1, 0.25)  # metres from the first place, along x and y


def set_down(chassis: Chassis, surroundings: Surroundings, pose: Array, clearance: float) -> Array:
    """A base's 4x4 pose when the robot stands on the floor below it, or else on the lowest above it.

    With no floor at all, it stays where it is. `clearance` is the base's height above the footprint.
    """
    floors, triangles = _floors(chassis, surroundings, pose)
    if not len(floors):
        return pose
    is_below = floors <= pose[2, 3] + SUNKEN
    chosen = np.where(is_below, floors, -np.inf).argmax() if is_below.any() else floors.argmin()
    up = np.cross(*np.diff(triangles[chosen], axis=0))
    up *= np.sign(up[2]) / np.linalg.norm(up)
    heading = np.arctan2(pose[1, 0], pose[0, 0])
    ahead = np.cross((-np.sin(heading), np.cos(heading), 0), up)
    ahead /= np.linalg.norm(ahead)
    footprint = pose_from_rpy(pose[0, 3], pose[1, 3], floors[chosen])
    footprint[:3, :3] = np.column_stack([ahead, np.cross(up, ahead), up])
    numbers = pose_numbers(footprint).copy()
    ground = surroundings.standing(box_round(footprint[:3, 3], chassis.reach + 0.1))
    lay_down(chassis, numbers, ground.triangles)
    footprint[:3] = numbers.reshape(4, 3).T
    return footprint @ pose_from_rpy(z=clearance)


def set_down_nearby(chassis: Chassis, surroundings: Surroundings, pose: Array, clearance: float) -> Array:
    """The same at the nearest place that has room for the robot, if there is one."""
    first = set_down(chassis, surroundings, pose, clearance)
    offsets = np.dstack(np.meshgrid(SEARCH, SEARCH)).reshape(-1, 2)
    # The floor is as near as any obstacle, so the robot is shifted to each side, and given no margin.
    sideways = [
        pose_from_rpy(x, y, -clearance)
        for x in (-ELBOW_ROOM, 0, ELBOW_ROOM)
        for y in (-ELBOW_ROOM, 0, ELBOW_ROOM)
    ]
    reach = SEARCH[-1] + chassis.reach + 2 * ELBOW_ROOM
    triangles = surroundings.standing(box_round(first[:3, 3], reach)).triangles
    for x, y in offsets[np.argsort(np.hypot(*offsets.T), kind="stable")]:
        shifted = first.copy()
        shifted[:2, 3] += x, y
        tried = (pose_at(pose_numbers(shifted @ side)) for side in sideways)
        if all(touched(chassis, footprint, triangles, 1e-3, 0.0) == NONE for footprint in tried):
            return set_down(chassis, surroundings, shifted, clearance)
    return first


def riding_height(chassis: Chassis, surroundings: Surroundings, pose: Array, clearance: float) -> float:
    """How far a base is above the floor, in metres. It is `clearance` if it stands, or has no floor."""
    floors, _ = _floors(chassis, surroundings, pose)
    below = floors[floors <= pose[2, 3] - clearance + chassis.step]
    gap = (pose[2, 3] - below.max()) * pose[2, 2] - clearance if len(below) else 0
    return clearance + gap if gap > 1e-3 else clearance


def _floors(chassis: Chassis, surroundings: Surroundings, pose: Array) -> tuple[Array, Array]:
    """The heights of all ground on the vertical through a pose, and the triangles there."""
    surroundings.refresh()
    x, y = pose[:2, 3]
    column = np.array([(x - 0.01, y - 0.01, -MAX_COORDINATE), (x + 0.01, y + 0.01, MAX_COORDINATE)])
    triangles = surroundings.standing(column).triangles
    heights = heights_below(triangles, chassis.level, x, y)
    return heights[np.isfinite(heights)], triangles[np.isfinite(heights)]
