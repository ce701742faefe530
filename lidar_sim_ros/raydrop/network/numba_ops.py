"""The live backend, for one image at a time. It needs no torch, and no thread count changes its sums."""

from functools import partial

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import in_parallel, inline, kernel
from lidar_sim_ros.compute.simd.lanes import N
from lidar_sim_ros.compute.simd.pointers import Ptr, at, load, read4, store
from lidar_sim_ros.compute.simd.vectors import Real, f32
from lidar_sim_ros.raydrop.network.ops import LEAK, Ops

TILE = 8  # neighbouring pixels, whose sums stay in registers
WORTH_SHARING = 4_000_000  # products; waking a thread takes as long as two million
_NOTHING, _NO_BIAS = np.empty((0, 0, 0), f32), np.empty(0, f32)


def _conv(
    x: Array,
    weight: Array,
    bias: Array | None = None,
    *,
    stride: int = 1,
    plus: Array | None = None,
    activate: bool = False,
    threads: int = 1,
) -> Array:
    size, (inputs, outputs) = 3 if weight.ndim == 4 else 1, weight.shape[-2:]
    out = np.empty((x.shape[1] // stride, x.shape[2] // stride, -(-outputs // N) * N), f32)
    x = np.pad(x, [(0, 0)] * 3 + [(0, -x.shape[3] % 4)]) if x.shape[3] % 4 else x
    fits = len(x) == 1 and inputs <= x.shape[3] and not out.shape[1] % TILE and not x.shape[2] % stride
    if not fits or (plus is not None and plus.shape[1:] != out.shape):
        raise ValueError(f"cannot convolve an image of shape {x.shape} with stride {stride}")
    work = partial(
        _convolve,
        np.ascontiguousarray(x[0], f32),
        np.ascontiguousarray(weight, f32).reshape(size, size, inputs, outputs),
        _NO_BIAS if bias is None else np.ascontiguousarray(bias, f32),
        stride,
        _NOTHING if plus is None else np.ascontiguousarray(plus[0], f32),
        f32(LEAK if activate else 1),
        out,
    )
    in_parallel(work, threads if out.size * size * size * inputs > WORTH_SHARING else 1)
    return out[None]


@inline
def _accumulate(sums: tuple, pixels: Ptr, step: int, taps: Ptr, count: int) -> tuple:
    """Add `count` products, a multiple of four, to eight channels of each of the tile's pixels."""
    a, b, c, d, e, f, g, h = sums
    for i in range(0, count, 4):
        x, w = at(pixels, i), (load(taps, i), load(taps, i + 1), load(taps, i + 2), load(taps, i + 3))
        a, b = _four(a, w, x), _four(b, w, at(x, step))
        c, d = _four(c, w, at(x, 2 * step)), _four(d, w, at(x, 3 * step))
        e, f = _four(e, w, at(x, 4 * step)), _four(f, w, at(x, 5 * step))
        g, h = _four(g, w, at(x, 6 * step)), _four(h, w, at(x, 7 * step))
    return a, b, c, d, e, f, g, h


@inline
def _four(total: Real, taps: tuple, pixel: Ptr) -> Real:
    x = read4(pixel)
    return total + taps[0] * x[0] + taps[1] * x[1] + taps[2] * x[2] + taps[3] * x[3]


@inline
def _finish(total: Real, out: Ptr, plus: Ptr, has_plus: bool, place: int, leak: f32) -> None:
    if has_plus:
        total = total + load(at(plus, place), 0)
    store(at(out, place), 0, max(total, total * leak))


@inline
def _padded_taps(weight: Array, inputs: int, channels: int) -> Array:
    """By groups of eight outputs, so that a group's taps lie together; zero for spare channels."""
    size, _, used, outputs = weight.shape
    taps = np.zeros((channels // N, size * size * inputs, N), f32)
    for tap in range(size * size):
        for i in range(used):
            row = at(weight, (tap * used + i) * outputs)
            for group in range(outputs // N):
                store(at(taps, 0), (group * size * size + tap) * inputs + i, load(row, group))
            for k in range(outputs // N * N, outputs):
                taps[k // N, tap * inputs + i, k % N] = row[k]
    return taps


@inline
def _copy_round_the_seam(row: Ptr, first: int, count: int, width: int, inputs: int, out: Ptr) -> None:
    for k in range(count):
        pixel = at(row, (first + k) % width * inputs)
        for i in range(inputs):
            out[k * inputs + i] = pixel[i]


@kernel
def _convolve(
    image: Array,
    weight: Array,
    bias: Array,
    stride: int,
    plus: Array,
    leak: f32,
    out: Array,
    share: int,
    shares: int,
) -> None:
    (height, width, inputs), (rows, columns, channels), size = image.shape, out.shape, len(weight)
    taps, starts, span = (
        _padded_taps(weight, inputs, channels),
        np.zeros(channels, f32),
        (TILE - 1) * stride + size,
    )
    starts[: len(bias)], seam = bias, np.empty(size * span * inputs, f32)
    result, extra, has_plus, length = at(out, 0), at(plus, 0), plus.size > 0, size * inputs
    for row in range(rows * share // shares, rows * (share + 1) // shares):
        top = row * stride - size // 2
        first, last = max(0, -top), min(size, height - top)
        for column in range(0, columns, TILE):
            left = column * stride - size // 2
            source, pitch = at(image, (top * width + left) * inputs), width * inputs
            if left < 0 or left + span > width:
                source, pitch = at(seam, 0), span * inputs
                for dy in range(first, last):
                    _copy_round_the_seam(
                        at(image, (top + dy) * width * inputs),
                        left,
                        span,
                        width,
                        inputs,
                        at(source, dy * pitch),
                    )
            for channel in range(0, channels, N):
                b = load(at(starts, channel), 0)
                sums = b, b, b, b, b, b, b, b
                for dy in range(first, last):
                    row_taps = at(taps, (channel * size + dy * N) * length)
                    sums = _accumulate(sums, at(source, dy * pitch), stride * inputs, row_taps, length)
                place = (row * columns + column) * channels + channel
                for k in range(TILE):
                    _finish(sums[k], result, extra, has_plus, place + k * channels, leak)
    assert taps.size + starts.size + seam.size  # keeps them alive while their pointers are in use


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


def numba_ops(threads: int = 1) -> Ops:
    return Ops(np, partial(_conv, threads=threads), lambda x: _double(x[0])[None])
