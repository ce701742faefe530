"""The kinds of thing that random streets hold."""

from lidar_sim_ros.procedural.models.kit import KINDS

__all__ = ["KINDS"]
