"""What a robot has run into."""

from typing import NamedTuple

from lidar_sim_ros.compute.arrays import Array


class Contact(NamedTuple):
    """The moment at which a robot came to touch something. Leaning on it further adds no contact.

    Attributes:
        time: Simulated seconds since the start.
        object: The name of the scene's object, or of the other robot.
        position: Three numbers in metres: a point of the object where they touch, in the world.
        normal: The unit vector from there towards the robot, in the world's axes.
        speed: The robot's own just before, in m/s.
    """

    time: float
    object: str
    position: Array
    normal: Array
    speed: float
