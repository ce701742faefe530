"""One loader for each format of scene, mesh, robot and path."""
