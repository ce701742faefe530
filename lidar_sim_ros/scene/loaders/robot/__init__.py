"""Reads a robot's description: URDF, SDF or xacro."""
