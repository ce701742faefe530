"""Chooses a writer by the output's suffix, and never harms what is already there."""

from collections.abc import Iterable
from pathlib import Path

from lidar_sim_ros.errors import InputError
from lidar_sim_ros.formats.cloud_files import WRITERS, write_npz
from lidar_sim_ros.formats.point_types import OutputSettings
from lidar_sim_ros.formats.staging import refuse_existing, staged, staged_in
from lidar_sim_ros.formats.stored_clouds import is_nuscenes
from lidar_sim_ros.formats.sweep import Sweep
from lidar_sim_ros.scene.scene import Scene

SUFFIXES = (*WRITERS, ".npz", ".png")


class Output:
    """Checks the name at once, so that a mistake costs no simulation."""

    def __init__(self, path: Path, frames: int, *, overwrite: bool) -> None:
        self.suffix, self.overwrite, self.paths = path.suffix.lower(), overwrite, [path]
        if self.suffix and self.suffix not in SUFFIXES:
            raise InputError(
                f"cannot write {path}: use no suffix for a rosbag2 folder, or {', '.join(SUFFIXES)}"
            )
        if self.suffix in WRITERS and frames > 1:
            first, dot, suffixes = (
                path.name.partition(".") if is_nuscenes(path) else path.name.rpartition(".")
            )
            *self.paths, beyond = (
                path.with_name(f"{first}_{k:06}{dot}{suffixes}") for k in range(frames + 1)
            )
            if beyond.exists():
                raise InputError(
                    f"{beyond} is from a longer run, and would be mixed into this one: remove it"
                )
        for target in self.paths:
            check_target(target, is_bag=not self.suffix, overwrite=overwrite)

    @property
    def replaces(self) -> bool:
        return any(path.exists() for path in self.paths)

    def write(
        self,
        sweeps: Iterable[Sweep],
        layout: OutputSettings,
        scene: Scene,
        world_frame: str,
        sensor_frame: str,
    ) -> None:
        if self.suffix in WRITERS:
            with staged_in(self.paths[0].parent, overwrite=self.overwrite) as folder:
                for path, sweep in zip(self.paths, sweeps, strict=False):
                    WRITERS[self.suffix](folder / path.name, sweep.scan, layout)
            return
        with staged(self.paths[0], overwrite=self.overwrite) as temporary:
            # rosbags and matplotlib are slow to import.
            if self.suffix == ".npz":
                write_npz(temporary, sweeps)
            elif self.suffix == ".png":
                from lidar_sim_ros.formats.picture import write_picture

                write_picture(temporary, sweeps)
            else:
                from lidar_sim_ros.formats.bag import write_bag

                write_bag(temporary, sweeps, layout, scene, world_frame, sensor_frame)


def check_target(path: Path, *, is_bag: bool, overwrite: bool) -> None:
    """Replacing a folder deletes all that it holds, so only a bag may replace a bag."""
    others = [f.name for f in path.iterdir() if f.suffix not in (".db3", ".mcap")] if path.is_dir() else None
    only_a_bag = others == ["metadata.yaml"] or (others == [] and not any(path.iterdir()))
    if path.exists() and not (only_a_bag if is_bag else path.is_file()):
        raise InputError(f"{path} exists and is not {'a bag' if is_bag else 'a file'}: choose another name")
    refuse_existing(path, overwrite=overwrite)
