"""The live backend, for one image at a time. It needs no torch, and no thread count changes its sums."""

import numpy as np

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.kernels import inline, kernel
from lidar_sim_ros.raydrop.network.ops import LEAK, Ops
from lidar_sim_ros.simd.lanes import N
from lidar_sim_ros.simd.pointers import Ptr, at, load, store
from lidar_sim_ros.simd.vectors import Real, f32

TILE = 8  # neighbouring pixels, whose sums stay in registers
_NOTHING = np.empty((0, 0, 0), f32)


def _conv(
    x: Array,
    weight: Array,
    bias: Array | None = None,
    *,
    stride: int = 1,
    plus: Array | None = None,
    activate: bool = False,
) -> Array:
    size, (inputs, outputs) = 3 if weight.ndim == 4 else 1, weight.shape[-2:]
    channels = -(-outputs // N) * N
    taps, start = np.zeros((size, size, x.shape[3], channels), f32), np.zeros(channels, f32)
    taps[:, :, :inputs, :outputs], start[:outputs] = weight, 0 if bias is None else bias
    out = np.empty((x.shape[1] // stride, x.shape[2] // stride, channels), f32)
    if len(x) != 1 or out.shape[1] % TILE or (plus is not None and plus.shape[1:] != out.shape):
        raise ValueError(f"cannot convolve an image of shape {x.shape} with stride {stride}")
    image = np.ascontiguousarray(x[0], f32)
    extra = _NOTHING if plus is None else np.ascontiguousarray(plus[0], f32)
    if size == 3:
        image = np.concatenate([image[:, -1:], image, image[:, :1]], axis=1)
    _convolve(image, taps, start, stride, extra, f32(LEAK if activate else 1), out)
    return out[None]


@inline
def _accumulate(sums: tuple, pixels: Ptr, step: int, taps: Ptr, channels: int, count: int) -> tuple:
    """Add `count` products to eight channels of each of the tile's pixels."""
    a, b, c, d, e, f, g, h = sums
    for i in range(count):
        tap, x = load(at(taps, i * channels), 0), at(pixels, i)
        a, b, c, d = a + tap * x[0], b + tap * x[step], c + tap * x[2 * step], d + tap * x[3 * step]
        e, f, g, h = (
            e + tap * x[4 * step],
            f + tap * x[5 * step],
            g + tap * x[6 * step],
            h + tap * x[7 * step],
        )
    return a, b, c, d, e, f, g, h


@inline
def _finish(total: Real, out: Ptr, plus: Ptr, has_plus: bool, place: int, leak: f32) -> None:
    if has_plus:
        total = total + load(at(plus, place), 0)
    store(at(out, place), 0, max(total, total * leak))


@kernel
def _convolve(
    image: Array, taps: Array, bias: Array, stride: int, plus: Array, leak: f32, out: Array
) -> None:
    (height, width, inputs), (rows, columns, channels), size = image.shape, out.shape, len(taps)
    pixels, weights, result, extra, has_plus = (
        at(image, 0),
        at(taps, 0),
        at(out, 0),
        at(plus, 0),
        plus.size > 0,
    )
    for row in range(rows):
        top = row * stride - size // 2
        for column in range(0, columns, TILE):
            for channel in range(0, channels, N):
                b = load(at(bias, channel), 0)
                sums = b, b, b, b, b, b, b, b
                for dy in range(max(0, -top), min(size, height - top)):
                    source = at(pixels, ((top + dy) * width + column * stride) * inputs)
                    row_taps = at(weights, dy * size * inputs * channels + channel)
                    sums = _accumulate(sums, source, stride * inputs, row_taps, channels, size * inputs)
                place = (row * columns + column) * channels + channel
                for k in range(TILE):
                    _finish(sums[k], result, extra, has_plus, place + k * channels, leak)


@inline
def _blend(near: Real, far: Real) -> Real:
    return near * f32(0.75) + far * f32(0.25)


@kernel
def _double(image: Array) -> Array:
    rows, columns, channels = image.shape
    out, groups = np.empty((2 * rows, 2 * columns, channels), f32), channels // N
    for row in range(2 * rows):
        other = min(max(row // 2 + row % 2 * 2 - 1, 0), rows - 1)
        near, far = at(image, row // 2 * columns * channels), at(image, other * columns * channels)
        result = at(out, row * 2 * columns * channels)
        for group in range(groups):
            last = (columns - 1) * groups + group
            left, odd = _blend(load(near, last), load(far, last)), (2 * columns - 1) * groups + group
            for column in range(columns):
                right = _blend(load(near, column * groups + group), load(far, column * groups + group))
                store(result, odd, _blend(left, right))
                store(result, 2 * column * groups + group, _blend(right, left))
                left, odd = right, (2 * column + 1) * groups + group
    return out


NUMBA = Ops(np, _conv, lambda x: _double(x[0])[None])
