"""Somebody else's cloud as a Scan, and that Scan written back into the cloud's own layout."""

from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import kernel
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.intensity import to_reflectances
from lidar_sim_ros.core.patch_names import patch_name
from lidar_sim_ros.core.scan import Echoes, Hits, Loss, Rays, Scan, clutter_labels
from lidar_sim_ros.core.settings import Settings, setting
from lidar_sim_ros.io.clouds.fields import BRIGHTNESS, RANGE, as_bytes, coordinates, find
from lidar_sim_ros.io.clouds.intensity_scale import IntensityScale

f32 = np.float32
TRUTH_FIELDS = {"label", "instance", "true_range", "loss"}  # of our own labelled clouds
DARKEST = f32(2)  # a calibrated intensity; a zero was still bright enough to be seen
GROUND_BAND = 0.25  # metres
FAR = 500.0  # metres: most of a scan's points are nearer, unless its sensor reaches further
SAMPLE = 1024  # points that tell how far a cloud lies


class ExternalSettings(Settings):
    source: Literal["recorded", "ideal"] = setting(
        "recorded",
        "A recorded cloud gets the weather only; an ideal simulator's gets noise and ray-drop too.",
    )
    intensity_scale: float | None = setting(
        None, "The intensity that means 100% reflectance; unset, the data must tell it.", gt=0
    )


class ChangedCloud(NamedTuple):
    records: Array  # height x width; an unorganised cloud has lost its lost points
    kept: Array  # bool for each of the old points: whether `records` has a row for it
    clutter: Array  # uint16 for each of the old points: the Label of the weather that it now shows, or 0

    @staticmethod
    def unchanged(records: Array) -> "ChangedCloud":
        return ChangedCloud(records, np.ones(records.size, bool), np.zeros(records.size, np.uint16))


def check_sensor_frame(x: Array, y: Array, z: Array, max_range: float = 0) -> None:
    """Refuse points that lie too far out to be a scan in metres and in its sensor's frame."""
    step = len(x) // SAMPLE + 1
    with np.errstate(over="ignore"):
        metres = np.linalg.norm(np.array([x[::step], y[::step], z[::step]], f32), axis=0)
    metres = metres[(metres > 0) & (metres < np.inf)]
    if np.count_nonzero(metres > max(FAR, max_range)) > len(metres) / 2:
        raise InputError(
            f"its points lie about {np.median(metres):,.0f} m from its origin: a cloud must be in metres and "
            "in the sensor's own frame, not in a map's or in UTM"
        )


class ExternalCloud:
    """`records` is height x width, in the sensor's frame. Its points become the rays of `scan`.

    `max_range` is the sensor's, in metres.
    """

    def __init__(
        self,
        records: Array,
        scale: IntensityScale,
        frame: int,
        *,
        max_range: float,
        find_ground: bool = False,
        name_patches: bool = False,
    ) -> None:
        self._axes = coordinates(records)
        self.records, count = records, records.size
        x, y, z = (np.asarray(records[axis], f32).reshape(-1) for axis in self._axes)
        check_sensor_frame(x, y, z, max_range)
        metres, reflectance, intensity = (
            np.empty((1, count), f32),
            np.empty((1, count), f32),
            scale.percent(records),
        )
        direction, loss = np.empty((count, 3), f32), np.empty(count, np.uint8)
        _to_rays(x, y, z, intensity, direction, metres[0], reflectance[0], loss)

        blank = _blank(1 << count.bit_length())
        hits = Hits._make(array[:, :count] for array in blank.hits)._replace(range=metres, share=reflectance)
        if name_patches:
            hits = hits._replace(patch=_patches(direction, metres[0])[None])
        if find_ground:
            ground = _ground(z, metres[0])[None]
            hits = hits._replace(
                material=ground.astype(np.uint16),
                cos_incidence=np.where(ground, np.abs(direction[:, 2]), f32(1)),
            )
        rays = Rays(
            blank.rays.origin[:count], direction, blank.rays.time[:count], blank.rays.ring[:count], (1, count)
        )
        echoes = Echoes(metres, intensity[None], blank.echoes.source[:, :count])
        self.scan = Scan(rays, hits, echoes, blank.clear_probability[:count], loss, frame)

    def written_back(self, scan: Scan) -> ChangedCloud:
        """The records as `scan` reports them. An organised cloud keeps its lost points, as misses."""
        before, after = self.scan.echoes, scan.echoes
        raw = as_bytes(self.records).copy().reshape(self.records.size, self.records.itemsize)
        points, names = raw.view(self.records.dtype)[:, 0], self.records.dtype.names or ()
        gain, lost, moved = np.empty(len(raw), f32), np.empty(len(raw), bool), np.empty(len(raw), bool)
        _compare(before.range[0], before.intensity[0], after.range[0], after.intensity[0], gain, lost, moved)
        for name in find(points, BRIGHTNESS):
            _multiply(points[name], slice(None), gain)
        moved_points = np.flatnonzero(moved)
        stretch = after.range[0, moved_points] / before.range[0, moved_points]
        geometry = self._axes + find(points, RANGE)
        for name in geometry:
            _multiply(points[name], moved_points, stretch)

        clutter = clutter_labels(after.source[0])
        has_truth = TRUTH_FIELDS.issubset(names)
        if has_truth:
            is_clutter = clutter > 0
            points["label"][is_clutter] = clutter[is_clutter]
            points["instance"][is_clutter] = -1
            points["loss"][lost | is_clutter] = scan.loss[lost | is_clutter]
        if len(self.records) == 1 and not (has_truth and np.isinf(before.range).any()):
            kept = ~lost
            return ChangedCloud(
                points.view((np.void, points.itemsize))[kept].view(points.dtype)[None], kept, clutter
            )
        mark = _miss_mark(points[self._axes[0]][np.isinf(before.range[0])])
        for name in geometry:
            values = points[name]
            if values.dtype.kind != "f":
                values[lost] = 0
            else:
                values[lost] = np.copysign(mark, values[lost]) if mark == np.inf else mark
        return ChangedCloud(points.reshape(self.records.shape), np.ones(len(points), bool), clutter)


def _miss_mark(misses: Array) -> float:
    """How a cloud writes a miss, by the x of those that it has: as zero, as infinity, or else as NaN."""
    if not len(misses):
        return np.nan
    if np.isinf(misses).mean() > 0.5:
        return np.inf
    return 0 if (np.abs(misses) < 1).all() else np.nan


@lru_cache(maxsize=4)
def _blank(count: int) -> Scan:
    """What a cloud does not tell, made once: fresh memory would cost as much as the weather."""
    nowhere = np.zeros((count, 3), f32)
    scan = Scan.of_sky(Rays(nowhere, nowhere, np.zeros(count, f32), np.zeros(count, np.uint16), (1, count)))
    scan.hits.cos_incidence[:] = scan.clear_probability[:] = 1
    return scan


def _multiply(field: Array, where: Array | slice, factors: Array) -> None:
    if field.dtype.kind == "f":
        field[where] *= factors
    else:
        field[where] = np.rint(field[where] * factors)


def _ground(height: Array, metres: Array) -> Array:
    """The points at the commonest height below the sensor."""
    counts, edges = np.histogram(height[(metres > 2) & (metres < 30)][::4], 50, (-5.1, -0.1))
    return (np.abs(height - edges[counts.argmax()] - 0.05) < GROUND_BAND) & counts.any()


@kernel
def _to_rays(
    x: Array,
    y: Array,
    z: Array,
    intensity: Array,
    direction: Array,
    metres: Array,
    reflectance: Array,
    loss: Array,
) -> None:
    """A miss has no direction, so it counts as blocked: nothing can be reported along it."""
    flat = direction.ravel()
    for i in range(len(x)):  # the fields lie apart in their records, so only the next loop vectorises
        flat[3 * i], flat[3 * i + 1], flat[3 * i + 2] = x[i], y[i], z[i]
    for i in range(len(x)):
        a, b, c = flat[3 * i], flat[3 * i + 1], flat[3 * i + 2]
        length = np.sqrt(a * a + b * b + c * c)
        real, k = (length > f32(1e-3)) & (length < f32(1e5)), f32(1) / length
        a, b, c, metres[i] = a * k, b * k, c * k, length if real else f32(np.inf)
        flat[3 * i], flat[3 * i + 1], flat[3 * i + 2] = (
            a if real else f32(0),
            b if real else f32(0),
            c if real else f32(0),
        )
    for i in range(len(x)):
        loss[i] = np.uint8(Loss.NONE.value) if metres[i] < f32(np.inf) else np.uint8(Loss.TOO_CLOSE.value)
    for i in range(len(x)):
        value = intensity[i]
        intensity[i] = reflectance[i] = min(value, f32(255)) if value > DARKEST else DARKEST
    to_reflectances(reflectance)


@kernel
def _compare(old: Array, was: Array, new: Array, now: Array, gain: Array, lost: Array, moved: Array) -> None:
    for i in range(len(old)):
        real, kept = old[i] < f32(np.inf), new[i] < f32(np.inf)
        lost[i], moved[i] = real & (not kept), real & kept & (new[i] != old[i])
    for i in range(len(old)):
        ratio = now[i] / was[i]
        dimmed = (old[i] < f32(np.inf)) & (ratio < f32(0.9999))  # not by the rounding of a round trip
        gain[i] = ratio if dimmed else f32(1)


@kernel
def _patches(direction: Array, metres: Array) -> Array:
    """With no pose to go by, surfaces are told apart by their place in the sensor's frame."""
    names = np.empty(len(metres), np.uint32)
    for i in range(len(metres)):
        r = min(metres[i], f32(1e5))
        names[i] = patch_name((direction[i, 0] * r, direction[i, 1] * r, direction[i, 2] * r), 0)
    return names
