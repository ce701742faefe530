"""Draws real and simulated masks side by side: `python docs/make_masks.py KITTI_VAL_FOLDER`."""

import sys
from pathlib import Path

import numpy as np

from lidar_sim_ros import Scene, Sensor, Simulator, pose_from_rpy
from lidar_sim_ros.io.plots.panels import Panel, save_panels
from lidar_sim_ros.raydrop.learning.sources import load_images

real = load_images(Path(sys.argv[1]))
sensor = Sensor.grid(np.degrees(real.domain.elevation), 512, min_range=0.9)
simulator = Simulator(Scene.street(), sensor)
panels = []
for index, x in ((5, -20), (70, 30)):
    scan = simulator.scan(pose_from_rpy(x, 0, 1.73))
    panels += [
        Panel("KITTI; its car blanks the bottom rows", real.range[index]),
        Panel("Simulated", scan.range),
    ]
drop = simulator.ray_drop.drop_probability(scan.grid(scan.hits.range[0]), sensor)
panels.append(Panel("The map behind the last scan: brighter is more often dropped", drop, is_range=False))
save_panels(panels, Path(__file__).with_name("images") / "masks.png")
