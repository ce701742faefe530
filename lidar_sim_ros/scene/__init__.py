"""The scene: its objects, meshes, materials and motion, and the loaders of its files."""
