"""How a robot's base follows commands."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.checks import finite_array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.settings import Settings, setting

FASTEST = 1000.0  # m/s or rad/s


class Drive(Settings):
    """How a robot's base follows commands. It is kinematic: it has no mass, and pushes nothing.

    Args:
        drive: `differential`, `holonomic`, `flying`, or `auto` for what the description implies.
        max_speed: In m/s; None for no limit, like the next three.
        max_turn_rate: In rad/s.
        max_acceleration: In m/s^2.
        max_turn_acceleration: In rad/s^2.
        command_timeout: The seconds after a command at which the robot stops; 0 for never.
        step_height: The highest kerb that it climbs, in metres; None for half its wheels' radius.
        max_slope: The steepest ground that it climbs, in degrees.
        robot_radius: The radius of a robot that has no shape, in metres.
        collisions: Whether obstacles stop it.
    """

    drive: Literal["auto", "differential", "holonomic", "flying"] = setting(
        "auto",
        "The kind of base. With `auto`, a Gazebo drive plugin in the description decides. Without one the "
        "base is holonomic, and if it has no wheels it takes off when told to climb, roll or pitch.",
    )
    max_speed: float | None = setting(None, "The fastest that a command moves the base, in m/s.", gt=0)
    max_turn_rate: float | None = setting(None, "The fastest that a command turns it, in rad/s.", gt=0)
    max_acceleration: float | None = setting(None, "The limit on its acceleration, in m/s^2.", gt=0)
    max_turn_acceleration: float | None = setting(
        None, "The limit on its angular acceleration, in rad/s^2.", gt=0
    )
    command_timeout: float = setting(
        0.0,
        "The simulated seconds after the last command at which the robot stops; 0 for never.",
        ge=0,
        le=1e6,
    )
    step_height: float | None = setting(
        None,
        "The highest kerb that the robot climbs, in metres. Unset, it is half its wheels' radius but at "
        "least 2 cm, or 5 cm without wheels.",
        ge=0,
        le=10,
    )
    max_slope: float = setting(30.0, "The steepest ground that the robot climbs, in degrees.", ge=0, le=60)
    robot_radius: float = setting(
        0.15, "The radius of a robot without a description, for collisions, in metres.", ge=0.01, le=100
    )
    collisions: bool = setting(True, "Let obstacles stop the robot.")


def checked_twist(linear: ArrayLike, angular: ArrayLike) -> Array:
    """Six numbers from two vectors, in m/s and rad/s."""
    twist = np.r_[
        finite_array("a linear velocity", linear, 3), finite_array("an angular velocity", angular, 3)
    ]
    if np.abs(twist).max() > FASTEST:
        raise InputError(f"a velocity must be within {FASTEST:g} m/s and rad/s")
    return twist
