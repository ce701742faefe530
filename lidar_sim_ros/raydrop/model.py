"""A trained ray-drop model, and the safetensors file that holds it."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.inputs import as_input
from lidar_sim_ros.io.staging import staged
from lidar_sim_ros.raydrop.network.architecture import Architecture, initial_weights
from lidar_sim_ros.raydrop.network.encoder import invert
from lidar_sim_ros.raydrop.network.generator import angle_features
from lidar_sim_ros.raydrop.network.numba_ops import numba_ops
from lidar_sim_ros.raydrop.options import MODEL

FORMAT = "lidar_sim_ros.raydrop/1"
SHIPPED = Path(__file__).parent / "weights" / "kitti.safetensors"
OWN_REACH = 1.5  # a sensor's datasheet range over the farthest in its data, as for KITTI's HDL-64E
CLOSEST = 0.2  # metres: the encoder sees nothing nearer


@dataclass(frozen=True, eq=False)
class Domain:
    """The sensor and vehicle that recorded some range images."""

    elevation: Array  # rows float32: radians, top first
    ego_mask: (
        Array  # rows x columns bool, True where the vehicle blanks the scan; not part of the learned map
    )
    nearest: float  # metres: the least and the greatest range in the data
    farthest: float

    def to_metres(self, inverse: Array) -> Array:
        """The encoder's input, from a filled image of 1 / range."""
        return 1 / inverse.clip(np.float32(1 / self.farthest), np.float32(1 / CLOSEST))


@dataclass(frozen=True, eq=False)
class Model:
    """The generator and its encoder, with what they were trained on."""

    architecture: Architecture
    weights: dict[str, Array]
    domain: Domain
    run_length: float = 0.0  # the mean azimuth, in radians, over which neighbouring rays get one draw
    calibration: tuple[float, float] = (1.0, 0.0)  # slope and offset for the live map's drop logit
    notes: dict[str, str] = field(default_factory=dict)  # how it was trained, and its licence

    def angle_features(self, elevation: Array, columns: int) -> list[Array]:
        """The generator's input for any rows. Those outside the training view count as its outermost."""
        known = self.domain.elevation
        return angle_features(self.weights, elevation.clip(known.min(), known.max()), columns)

    def drop_map(self, inverse: Array, elevation: Array, angles: list[Array], *, threads: int = 1) -> Array:
        """Invert one image in one pass.

        Args:
            inverse: Rows x columns float32 of 1 / range, without holes.
            elevation: Each row's, float32 radians.
            angles: From `angle_features`, for these rows and columns.
            threads: The number of CPU threads; 0 for all cores.

        Returns:
            Rows x columns float32: each pixel's chance of being dropped.
        """
        metres = self.domain.to_metres(inverse)
        maps = invert(numba_ops(threads), self.weights, metres[None], elevation[None], angles)
        slope, offset = self.calibration
        return (1 + np.tanh(offset / 2 - slope / 2 * maps.keep_logit[0])) / 2  # a quicker sigmoid

    def save(self, path: Path) -> None:
        """Write a safetensors file, replacing any that is there."""
        domain = self.domain
        tensors = self.weights | {
            "elevation": domain.elevation,
            "shadow": domain.ego_mask,
            "scalars": np.array([domain.nearest, domain.farthest, self.run_length, *self.calibration]),
        }
        metadata = self.notes | {"format": FORMAT, "architecture": self.architecture.model_dump_json()}
        data = save({name: np.ascontiguousarray(x) for name, x in tensors.items()}, metadata)
        with staged(path, overwrite=True) as temporary:
            temporary.write_bytes(data)

    @staticmethod
    def load(path: Path) -> Model:
        """Read a model file, or the one in a training run's folder."""
        path = path / MODEL if path.is_dir() else path
        try:
            with safe_open(as_input(path), "np") as file:
                notes = file.metadata() or {}
                names = file.keys()
                if (found := notes.pop("format", None)) != FORMAT:
                    raise InputError(f"its format is {found!r}, and this release reads {FORMAT!r}")
                tensors = {name: file.get_tensor(name) for name in names}
            architecture = Architecture.model_validate_json(notes.pop("architecture"))
            nearest, farthest, run_length, slope, offset = tensors.pop("scalars").tolist()
            domain = Domain(tensors.pop("elevation"), tensors.pop("shadow"), nearest, farthest)
            for name, like in initial_weights(architecture, np.random.default_rng(0)).items():
                if tensors[name].shape != like.shape or not np.isfinite(tensors[name]).all():
                    raise InputError(f"{name} is damaged")
        except KeyError as error:
            raise InputError(f"cannot read the ray-drop model {path}: it lacks {error}") from error
        except (OSError, SafetensorError, ValueError) as error:
            raise InputError(
                f"cannot read the ray-drop model {path}: {str(error).splitlines()[0]}"
            ) from error
        return Model(architecture, tensors, domain, run_length, (slope, offset), notes)
