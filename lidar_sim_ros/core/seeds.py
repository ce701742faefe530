"""The check that a stage makes before it draws random numbers."""

from lidar_sim_ros.core.errors import InputError


def check_seed(seed: int, frame: int = 0) -> None:
    """Raise InputError unless the seed and the frame number can key a scan's random draws."""
    if seed < 0 or frame < 0:
        raise InputError(f"seed and frame must not be negative, but are {seed} and {frame}")
