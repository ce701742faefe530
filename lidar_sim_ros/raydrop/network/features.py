"""What the encoder sees of each pixel. Every feature lies roughly between -1 and 1."""

import math
from types import ModuleType
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline, kernel
from lidar_sim_ros.compute.simd.lanes import N, sqrt, where
from lidar_sim_ros.compute.simd.pointers import at, load, store
from lidar_sim_ros.compute.simd.vectors import Real, f32
from lidar_sim_ros.raydrop.network.architecture import FEATURES
from lidar_sim_ros.raydrop.network.ops import Tensor

REACH = 3  # pixels: a pixel's features depend on none that are farther
DIMMEST_SCENE = 0.15  # a scene's mean reflectance counts as no less, so that a black world looks dark
SMALLEST_SCENE = 8  # metres; likewise, no wall of a small room is at the sensor's limit
OPEN_SCENE = 0.3  # of a sensor's reach: the range of a scene that extends beyond it


class Surfaces(NamedTuple):
    """An image without holes. It has REACH more pixels on every side than the features do."""

    metres: Array  # rows x columns float32
    reflectance: Array  # the same, from 0 to 1
    sine: Array  # rows float32: of the elevation, like the next
    cosine: Array
    scene_reflectance: f32  # the mean; 0 if reflectance is unknown
    scene_range: f32  # metres: a mean in which the far ranges count most
    columns_per_radian: f32


def surfaces_of(
    xp: ModuleType, metres: Array, reflectance: Array | None, elevation: Array, reach: float = 0
) -> Surfaces:
    """Pad images for the kernel.

    Args:
        xp: numpy or cupy, which holds the images.
        metres: Rows x columns float32, without holes.
        reflectance: The same from 0 to 1, where 0 is unknown; or None if all is unknown.
        elevation: Each row's, float32 radians, on the host.
        reach: The sensor's range on bright targets in metres, or 0 if the scene must tell it.
    """
    rows = np.arange(-REACH, len(metres) + REACH).clip(0, len(metres) - 1)

    def padded(image: Array) -> Array:
        out = xp.empty((len(rows), image.shape[1] + 2 * REACH), f32)
        inner = out[:, REACH:-REACH]
        inner[REACH:-REACH] = image
        inner[:REACH] = image[0]
        inner[-REACH:] = image[-1]
        out[:, :REACH] = inner[:, -REACH:]
        out[:, -REACH:] = inner[:, :REACH]
        return out

    padded_metres = padded(metres)
    padded_reflectance = padded_metres  # the kernel reads it, and ignores it
    mean = 0.0
    if reflectance is not None:
        sample = reflectance[:, ::8].copy()
        mean = float(sample.sum()) / max(int((sample > 0).sum()), 1)
        padded_reflectance = padded(reflectance)
    return Surfaces(
        metres=padded_metres,
        reflectance=padded_reflectance,
        sine=np.sin(elevation)[rows],
        cosine=np.cos(elevation)[rows],
        scene_reflectance=f32(mean),
        scene_range=f32(max(_scene_range(metres[:, ::8].copy()), OPEN_SCENE * reach)),
        columns_per_radian=f32(metres.shape[1] / (2 * math.pi)),
    )


def _scene_range(metres: Array) -> float:
    """Rows of sky hold the image's greatest value, and do not count."""
    is_surface = metres < metres.max()
    square = metres * metres * is_surface
    return max(float((square * square).sum()) / max(int(is_surface.sum()), 1), SMALLEST_SCENE**4) ** 0.25


@inline
def _saturated(x: Real, half: Real) -> Real:
    """From -1 at 0, through 0 at `half`, towards 1."""
    return (x - half) / (x + half)


@inline
def shape_of(near: tuple, far: tuple, sine: tuple, cosine: tuple, columns_per_radian: f32) -> tuple:
    """Five features of a pixel, or of eight: height, uprightness, obliqueness, roughness and depth.

    Args:
        near: The ranges of the pixel and of its neighbours to the left, to the right, above and below.
        far: Those of the four pixels that lie REACH away in the same directions.
        sine: Of the elevation of the row above, of this one and of the row below.
        cosine: The same.
        columns_per_radian: The image's resolution.
    """
    centre, left, right, above, below = near
    height = min(max(centre * sine[1], f32(-3)), f32(3)) * f32(0.5)
    rise = above * sine[0] - below * sine[2]
    run = above * cosine[0] - below * cosine[2]
    upright = _saturated(abs(rise) + f32(1e-4), abs(run) + f32(1e-4))
    oblique = _saturated(abs(left - right) * columns_per_radian, centre * f32(6))
    bend = abs(left + right - centre - centre) + abs(above + below - centre - centre) * f32(0.1)
    rough = _saturated(bend, centre * f32(0.03))
    # Whether the pixel is the front or the back of what lies around it.
    front = min(min(min(far[0], far[1]), min(far[2], far[3])), centre)
    back = max(max(max(far[0], far[1]), max(far[2], far[3])), centre)
    depth = (centre + centre - front - back) / (back - front + centre * f32(0.03))
    return height, upright, oblique, rough, depth


@inline
def smoothed(values: tuple) -> Real:
    """A simulator's reflectance is sharper than what a real scan tells, so both are smoothed alike."""
    centre, left, right, above, below = values
    return centre * f32(0.3) + (left + right) * f32(0.2) + (above + below) * f32(0.15)


@inline
def brightness_of(root: Real, reflectance: Real, scene: f32) -> tuple:
    """Two features: the reflectance, whose square `root` is given, and its ratio to the `scene`'s.

    Unknown reflectance gives a pair that no known one does.
    """
    known = f32(scene > 0)
    absolute = root * f32(3) - f32(1.5)
    relative = _saturated(reflectance, max(scene, f32(DIMMEST_SCENE)) * f32(0.5)) * f32(1.5)
    return absolute * known + (f32(1) - known), relative * known - (f32(1) - known)


@inline
def distance_of(fourth_root: Real, metres: Real, scene: f32) -> tuple:
    """Two features: the range, and its ratio to the `scene`'s, which tells how near the sensor's limit it is.

    The range's `fourth_root` serves as well as a logarithm, and vectorises.
    """
    return fourth_root * f32(1.6) - f32(2.7), _saturated(metres, scene) * f32(2) + f32(0.7)


@inline
def _slope_of(sine: f32) -> f32:
    """The elevation's feature, which changes most around the horizon."""
    return sine / (abs(sine) + f32(0.1))


@inline
def _cross(image: Array, centre: int, pitch: int, reach: int) -> tuple:
    """Eight pixels' neighbours to the left, to the right, above and below."""
    return (
        load(at(image, centre - reach), 0),
        load(at(image, centre + reach), 0),
        load(at(image, centre - reach * pitch), 0),
        load(at(image, centre + reach * pitch), 0),
    )


@inline
def _known(reflectance: Real, scene: f32) -> Real:
    return where(reflectance > f32(0), reflectance, scene)


@inline
def pixel_features(surfaces: Surfaces, y: int, x: int) -> tuple:
    """The FEATURES of one pixel of the padded images, as a GPU's thread computes them."""
    metres, reflectance, sine, cosine, scene, scene_range, columns_per_radian = surfaces
    near = metres[y, x], metres[y, x - 1], metres[y, x + 1], metres[y - 1, x], metres[y + 1, x]
    far = metres[y, x - REACH], metres[y, x + REACH], metres[y - REACH, x], metres[y + REACH, x]
    sines = sine[y - 1], sine[y], sine[y + 1]
    cosines = cosine[y - 1], cosine[y], cosine[y + 1]
    height, upright, oblique, rough, depth = shape_of(near, far, sines, cosines, columns_per_radian)
    smooth = smoothed(
        (
            _one_known(reflectance[y, x], scene),
            _one_known(reflectance[y, x - 1], scene),
            _one_known(reflectance[y, x + 1], scene),
            _one_known(reflectance[y - 1, x], scene),
            _one_known(reflectance[y + 1, x], scene),
        )
    )
    absolute, relative = brightness_of(f32(math.sqrt(smooth)), smooth, scene)
    distance, farness = distance_of(f32(math.sqrt(math.sqrt(metres[y, x]))), metres[y, x], scene_range)
    return distance, farness, absolute, relative, _slope_of(sine[y]), height, upright, oblique, rough, depth


@inline
def _one_known(reflectance: f32, scene: f32) -> f32:
    return reflectance if reflectance > 0 else scene


@kernel
def fill_features(surfaces: Surfaces, patch: int, out: Array) -> None:
    """Fill `out`, which has the FEATURES of patch x patch pixels at each position."""
    metres, reflectance, sine, cosine, scene, scene_range, columns_per_radian = surfaces
    pitch = metres.shape[1]
    lanes = np.empty((FEATURES, N), f32)
    planes = at(lanes, 0)
    channels = out.shape[2]
    for row in range(len(out) * patch):
        y = row + REACH
        sines = sine[y - 1], sine[y], sine[y + 1]
        cosines = cosine[y - 1], cosine[y], cosine[y + 1]
        target = at(out, row // patch * out.shape[1] * channels + row % patch * patch * FEATURES)
        within_patch = 0
        for column in range(0, out.shape[1] * patch, N):
            index = y * pitch + column + REACH
            centre = load(at(metres, index), 0)
            left, right, above, below = _cross(metres, index, pitch, 1)
            far = _cross(metres, index, pitch, REACH)
            shape = shape_of((centre, left, right, above, below), far, sines, cosines, columns_per_radian)
            left, right, above, below = _cross(reflectance, index, pitch, 1)
            own = _known(load(at(reflectance, index), 0), scene)
            smooth = smoothed(
                (own, _known(left, scene), _known(right, scene), _known(above, scene), _known(below, scene))
            )
            absolute, relative = brightness_of(sqrt(smooth), smooth, scene)
            distance, farness = distance_of(sqrt(sqrt(centre)), centre, scene_range)
            store(planes, 0, distance)
            store(planes, 1, farness)
            store(planes, 2, absolute)
            store(planes, 3, relative)
            store(planes, 4, _slope_of(sine[y]))
            for k in range(len(shape)):
                store(planes, 5 + k, shape[k])
            for lane in range(N):
                for k in range(FEATURES):
                    target[within_patch * FEATURES + k] = planes[k * N + lane]
                within_patch += 1
                if within_patch == patch:
                    within_patch = 0
                    target = at(target, channels)
    assert lanes.size  # keeps it alive while its pointer is in use


def features(
    metres: Array, reflectance: Array | None, elevation: Array, patch: int, reach: float = 0
) -> Array:
    """The encoder's input on the CPU: 1 x rows / patch x columns / patch x channels.

    The arguments are those of `surfaces_of`. The columns must be a multiple of eight.
    """
    rows, columns = metres.shape
    out = np.empty((rows // patch, columns // patch, FEATURES * patch**2), f32)
    fill_features(surfaces_of(np, metres, reflectance, elevation, reach), patch, out)
    return out[None]


def shape_features(xp: ModuleType, metres: Tensor, elevation: Tensor) -> Tensor:
    """What a model of format 1 sees: range, height and the slope both ways; 1 x rows x columns x 4."""
    log_range = xp.log(metres)

    def down_the_column(x: Tensor) -> Tensor:
        return xp.concatenate([x[1:], x[-1:]]) - xp.concatenate([x[:1], x[:-1]])

    height = metres * xp.sin(elevation)[:, None]
    rise = down_the_column(height)
    run = down_the_column(metres * xp.cos(elevation)[:, None])
    upright = abs(rise) / xp.sqrt(rise * rise + run * run + 1e-8)
    oblique = abs(xp.roll(log_range, 1, 1) - xp.roll(log_range, -1, 1)) * (metres.shape[1] / (4 * math.pi))
    parts = [log_range - 2.5, xp.clip(height, -3, 2) + 1, 2 * upright - 1, 3 * oblique / (oblique + 4) - 1]
    return xp.stack(parts, 2)[None]
