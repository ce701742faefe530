"""Draws real and simulated masks side by side: `python docs/make_masks.py KITTI_VAL_FOLDER`."""

import sys
from pathlib import Path

import numpy as np

from lidar_sim_ros import RayDrop, Scene, Sensor, Simulator, pose_from_rpy
from lidar_sim_ros.io.plots.panels import Panel, save_panels
from lidar_sim_ros.io.recording.range_images import read_range_images

(real,) = read_range_images(Path(sys.argv[1]))
sensor = Sensor.grid(np.degrees(real.elevation), 512, min_range=0.9)
simulator = Simulator(Scene.street(), sensor, ray_drop=RayDrop.load())
panels = []
for index, x in ((5, -20), (70, 30)):
    pose = pose_from_rpy(x, 0, 1.73)
    scan, keep = simulator.drop_with_map(simulator.attenuate(simulator.raycaster.cast(pose)))
    panels += [
        Panel("KITTI; its car blanks the bottom rows", real.range[index]),
        Panel("Simulated", scan.range),
    ]
drop = scan.grid(np.where(keep > 0, 1 - keep, np.nan))
panels.append(Panel("The chances behind the last scan: brighter is more often dropped", drop, is_range=False))
save_panels(panels, Path(__file__).with_name("images") / "masks.png")
