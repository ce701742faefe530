"""A LiDAR simulator."""
