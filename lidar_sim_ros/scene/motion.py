"""Where the sensor is at each moment."""

from collections.abc import Callable

import numpy as np

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.poses import pose_from_rpy, transform
from lidar_sim_ros.scene.scene import Scene

Trajectory = Callable[[float], Array]  # from seconds to a pose
ROOM = 6.0  # metres: a scene narrower than this is an object to look at, not a place to stand in
STANDING_HEIGHT = 1.0


def drive(route: Array, speed: float, height: float) -> Trajectory:
    """Laps of a closed route at a steady speed, facing forward."""
    from scipy.interpolate import CubicSpline  # slow to import

    loop = np.vstack([route, route[:1]])
    along = np.concatenate([[0], np.linalg.norm(np.diff(loop, axis=0), axis=1).cumsum()])
    curve = CubicSpline(along, loop, bc_type="periodic")

    def pose(seconds: float) -> Array:
        (x, y, z), ahead = curve(speed * seconds), curve(speed * seconds, 1)
        return pose_from_rpy(x, y, z + height, yaw=np.arctan2(ahead[1], ahead[0]))

    return pose


def viewpoint(scene: Scene) -> Array:
    """A pose from which a scene can be seen: above its origin, or else its middle, or beside it if small."""
    corners = [transform(item.pose, item.mesh.corners()) for item in scene.objects.values() if len(item.mesh)]
    if not corners:
        return pose_from_rpy(z=STANDING_HEIGHT)
    low, high = np.min(corners, axis=(0, 1)), np.max(corners, axis=(0, 1))
    x, y, z = (low + high) / 2
    if (high - low)[:2].min() < ROOM:
        return pose_from_rpy(low[0] - max(1.5, (high - low)[1:].max()), y, z)
    if (low[:2] < 0).all() and (high[:2] > 0).all() and low[2] < STANDING_HEIGHT:
        return pose_from_rpy(z=STANDING_HEIGHT)
    return pose_from_rpy(x, y, low[2] + STANDING_HEIGHT)
