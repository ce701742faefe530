"""Kinematic driving: commands, the ground, obstacles and contacts."""
