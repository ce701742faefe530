"""The old name of `range_image`. Delete it once dataset/pictures.py imports from there."""

from lidar_sim_ros.raydrop.range_image import COLUMNS, column_position, elevation_of

__all__ = ["COLUMNS", "column_position", "elevation_of"]
