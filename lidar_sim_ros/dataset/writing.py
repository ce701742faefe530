"""A worker's job: one sequence, written into a folder that nobody else sees yet."""

from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import yaml

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.dataset.contents import PREVIEW_EVERY, SETTINGS
from lidar_sim_ros.dataset.kitti_boxes import CALIBRATION, box_lines
from lidar_sim_ros.dataset.pictures import write_preview
from lidar_sim_ros.dataset.recipe import VARIABLE, Recipe
from lidar_sim_ros.dataset.semantic_kitti import Instances, write_trajectory
from lidar_sim_ros.dataset.sequence import Frame, Sequence
from lidar_sim_ros.io.clouds.writing import kitti_points, ray_arrays


def write_sequence(recipe: Recipe, number: int, frames: int, scratch: Path) -> Path:
    """Returns the new folder, which lies in `scratch`."""
    if not scratch.is_dir():
        raise InputError(f"a worker cannot see {scratch.parent}: all machines must share it, under that path")
    sequence, outputs, poses = Sequence(recipe, number), recipe.layout.outputs.split(","), []
    folder, instances = Path(mkdtemp(dir=scratch), "sequence"), Instances(sequence.scene)

    def place(kind: str, suffix: str) -> Path:
        (folder / kind).mkdir(parents=True, exist_ok=True)
        return folder / kind / f"{index:06}{suffix}"

    for index in range(frames):
        frame = sequence.frame(index)
        poses.append(frame.scan.pose)
        if {"semantic_kitti", "boxes"} & set(outputs):
            place("velodyne", ".bin").write_bytes(kitti_points(frame.scan).data)
        if "semantic_kitti" in outputs:
            place("labels", ".label").write_bytes(instances.labels(frame.scan, frame.moving).data)
        if "boxes" in outputs:
            place("label_2", ".txt").write_text(box_lines(frame.scan, sequence.scene))
            place("calib", ".txt").write_text(CALIBRATION)
        if "range_images" in outputs:
            own_rays = ray_arrays(frame.scan) if sequence.sensor.pattern else {}
            np.savez(place("range_images", ".npz"), **_images(frame, instances), **own_rays)  # type: ignore[arg-type]
        if index % PREVIEW_EVERY == 0:
            write_preview(place("previews", ".png"), frame.scan)
    if "range_images" in outputs and not sequence.sensor.pattern:
        np.savez(folder / "rays.npz", **ray_arrays(frame.scan))
    write_trajectory(folder, poses, sequence.interval)
    drawn = {name: value for kind in VARIABLE for name, value in kind.pick(sequence.values) if name != "pose"}
    (folder / SETTINGS).write_text(yaml.safe_dump(drawn | {"first_pose": poses[0].tolist()}))
    return folder


def _images(frame: Frame, instances: Instances) -> dict[str, Array]:
    before = frame.before
    metres, label, item = (x[0] for x in before.truth())
    images = {
        "range": before.echoes.range[0],
        "intensity": (before.echoes.intensity[0] + np.float32(0.5)).astype(np.uint8),
        "true_range": metres,
        "label": label.astype(np.uint8),
        "instance": instances.of_object.take(item),
        "keep_probability": frame.keep.astype(np.float16),
        "kept": frame.scan.echoes.range[0] < np.inf,
    }
    return {name: before.grid(image) for name, image in images.items()}
