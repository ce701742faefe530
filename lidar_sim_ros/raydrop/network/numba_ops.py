"""The live backend, for one image at a time. It needs no torch, and no thread count changes its sums."""

from functools import partial
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline, kernel
from lidar_sim_ros.compute.simd.lanes import N
from lidar_sim_ros.compute.simd.pointers import Ptr, at, load, read4, store
from lidar_sim_ros.compute.simd.vectors import Real, f32
from lidar_sim_ros.compute.threads import in_parallel
from lidar_sim_ros.raydrop.network.ops import LEAK, Ops

TILE = 8  # neighbouring pixels, whose sums stay in registers
WORTH_THREADS = 4_000_000  # products; waking a thread takes as long as two million
_NO_IMAGE = np.empty((0, 0, 0), f32)
_NO_BIAS = np.empty(0, f32)


class _Convolution(NamedTuple):
    """All arrays are contiguous float32."""

    image: Array  # rows x columns x channels; the channels are a multiple of four
    weight: Array  # size x size x inputs x outputs
    bias: Array  # outputs, or empty
    stride: int
    plus: Array  # in the shape of `out`, or empty
    leak: f32  # 1 for no activation
    out: Array  # rows x columns x channels; the channels are a multiple of eight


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
    size = 3 if weight.ndim == 4 else 1
    inputs, outputs = weight.shape[-2:]
    out = np.empty((x.shape[1] // stride, x.shape[2] // stride, outputs + -outputs % N), f32)
    if x.shape[3] % 4:
        x = np.pad(x, [(0, 0), (0, 0), (0, 0), (0, -x.shape[3] % 4)])
    fits = len(x) == 1 and inputs <= x.shape[3] and not out.shape[1] % TILE and not x.shape[2] % stride
    if not fits or (plus is not None and plus.shape[1:] != out.shape):
        raise ValueError(f"cannot convolve an image of shape {x.shape} with stride {stride}")
    job = _Convolution(
        image=np.ascontiguousarray(x[0], f32),
        weight=np.ascontiguousarray(weight, f32).reshape(size, size, inputs, outputs),
        bias=_NO_BIAS if bias is None else np.ascontiguousarray(bias, f32),
        stride=stride,
        plus=_NO_IMAGE if plus is None else np.ascontiguousarray(plus[0], f32),
        leak=f32(LEAK if activate else 1),
        out=out,
    )
    products = out.size * size * size * inputs
    in_parallel(partial(_convolve, job), threads if products > WORTH_THREADS else 1)
    return out[None]


@inline
def _accumulate(sums: tuple, pixels: Ptr, step: int, taps: Ptr, count: int) -> tuple:
    """Add `count` products, a multiple of four, to eight channels of each of the tile's pixels."""
    a, b, c, d, e, f, g, h = sums
    for i in range(0, count, 4):
        x = at(pixels, i)
        w = load(taps, i), load(taps, i + 1), load(taps, i + 2), load(taps, i + 3)
        a = _add_four(a, w, x)
        b = _add_four(b, w, at(x, step))
        c = _add_four(c, w, at(x, 2 * step))
        d = _add_four(d, w, at(x, 3 * step))
        e = _add_four(e, w, at(x, 4 * step))
        f = _add_four(f, w, at(x, 5 * step))
        g = _add_four(g, w, at(x, 6 * step))
        h = _add_four(h, w, at(x, 7 * step))
    return a, b, c, d, e, f, g, h


@inline
def _add_four(total: Real, taps: tuple, pixel: Ptr) -> Real:
    x = read4(pixel)
    return total + taps[0] * x[0] + taps[1] * x[1] + taps[2] * x[2] + taps[3] * x[3]


@inline
def _finish(total: Real, out: Ptr, plus: Ptr, has_plus: bool, index: int, leak: f32) -> None:
    if has_plus:
        total = total + load(at(plus, index), 0)
    store(at(out, index), 0, max(total, total * leak))


@inline
def _padded_taps(weight: Array, inputs: int, channels: int) -> Array:
    """Reorder the weights so that the taps of eight outputs lie together. Spare channels get zeros."""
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
def _convolve(job: _Convolution, worker: int, workers: int) -> None:
    """Compute one worker's band of the output's rows."""
    image, weight, bias, stride, plus, leak, out = job
    height, width, inputs = image.shape
    rows, columns, channels = out.shape
    size = len(weight)
    span = (TILE - 1) * stride + size  # the input pixels of one row that a tile reads
    row_taps = size * inputs

    taps = _padded_taps(weight, inputs, channels)
    padded_bias = np.zeros(channels, f32)
    padded_bias[: len(bias)] = bias
    seam = np.empty(size * span * inputs, f32)  # a tile's input, where it wraps round
    result = at(out, 0)
    addend = at(plus, 0)
    has_addend = plus.size > 0

    for row in range(rows * worker // workers, rows * (worker + 1) // workers):
        top = row * stride - size // 2
        first = max(0, -top)  # the rows of the window that lie within the image
        last = min(size, height - top)
        for column in range(0, columns, TILE):
            left = column * stride - size // 2
            source = at(image, (top * width + left) * inputs)
            pitch = width * inputs
            if left < 0 or left + span > width:
                source = at(seam, 0)
                pitch = span * inputs
                for dy in range(first, last):
                    image_row = at(image, (top + dy) * width * inputs)
                    _copy_round_the_seam(image_row, left, span, width, inputs, at(source, dy * pitch))
            for channel in range(0, channels, N):
                b = load(at(padded_bias, channel), 0)
                sums = b, b, b, b, b, b, b, b
                for dy in range(first, last):
                    these_taps = at(taps, (channel * size + dy * N) * row_taps)
                    sums = _accumulate(sums, at(source, dy * pitch), stride * inputs, these_taps, row_taps)
                index = (row * columns + column) * channels + channel
                for k in range(TILE):
                    _finish(sums[k], result, addend, has_addend, index + k * channels, leak)
    assert taps.size + padded_bias.size + seam.size  # keeps them alive while their pointers are in use


@inline
def _blend(near: Real, far: Real) -> Real:
    return near * f32(0.75) + far * f32(0.25)


@kernel
def _upsample(image: Array) -> Array:
    """Double the rows and the columns, bilinearly. The channels are a multiple of eight."""
    rows, columns, channels = image.shape
    groups = channels // N
    out = np.empty((2 * rows, 2 * columns, channels), f32)
    for row in range(2 * rows):
        far_row = min(max(row // 2 + row % 2 * 2 - 1, 0), rows - 1)
        near = at(image, row // 2 * columns * channels)
        far = at(image, far_row * columns * channels)
        result = at(out, row * 2 * columns * channels)
        for group in range(groups):
            # Two output pixels lie between each two input pixels. The first pair lies across the seam.
            last = (columns - 1) * groups + group
            left = _blend(load(near, last), load(far, last))
            after_left = (2 * columns - 1) * groups + group
            for column in range(columns):
                right = _blend(load(near, column * groups + group), load(far, column * groups + group))
                store(result, after_left, _blend(left, right))
                store(result, 2 * column * groups + group, _blend(right, left))
                left = right
                after_left = (2 * column + 1) * groups + group
    return out


def numba_ops(threads: int = 1) -> Ops:
    """The backend, with this many CPU threads for its large convolutions; 0 for all cores."""
    return Ops(np, partial(_conv, threads=threads), lambda x: _upsample(x[0])[None])
