"""Meshes, materials, loaders, motion and the built-in street."""
