"""Gazebo SDF worlds and models."""
