"""A data set's first frame as a labelled cloud, with a new ray-drop mask in each epoch.

lidar-sim dataset --frames 1 -o streets && python examples/redraw_masks.py streets
"""

import sys
from pathlib import Path

import numpy as np

sequence = Path(sys.argv[1], "sequences/00")
rng = np.random.default_rng(0)
rays = np.load(sequence / "rays.npz")
image = np.load(sequence / "range_images/000000.npz")
for epoch in range(3):
    kept = rng.random(image["range"].shape) < image["keep_probability"]
    points = rays["origins"][kept] + rays["directions"][kept] * image["range"][kept, None]
    print(f"epoch {epoch}: {len(points)} points in {len(np.unique(image['label'][kept]))} classes")
