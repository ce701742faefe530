"""The built-in street: a seeded loop round a city block."""

from lidar_sim_ros.procedural.street.town import build_street

__all__ = ["build_street"]
