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
_NO_BIAS = np.empty(0, f32)


class _Convolution(NamedTuple):
    """All arrays are contiguous float32."""

    image: Array  # rows x columns x channels; the channels are a multiple of four
    weight: Array  # size x size x inputs x outputs
    bias: Array  # outputs, or empty
    stride: int
    adds: bool  # to what `out` holds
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
    shape = x.shape[1] // stride, x.shape[2] // stride, outputs + -outputs % N
    out = (
        np.empty(shape, f32) if plus is None else np.ascontiguousarray(plus[0], f32)
    )  # less to keep in cache
    if x.shape[3] % 4:
        x = np.pad(x, [(0, 0), (0, 0), (0, 0), (0, -x.shape[3] % 4)])
    fits = len(x) == 1 and inputs <= x.shape[3] and not shape[1] % TILE and not x.shape[2] % stride
    if not fits or out.shape != shape:
        raise ValueError(f"cannot convolve an image of shape {x.shape} with stride {stride}")
    job = _Convolution(
        image=np.ascontiguousarray(x[0], f32),
        weight=np.ascontiguousarray(weight, f32).reshape(size, size, inputs, outputs),
        bias=_NO_BIAS if bias is None else np.ascontiguousarray(bias, f32),
        stride=stride,
        adds=plus is not None,
        leak=f32(LEAK if activate else 1),
        out=out,
    )
    products = out.size * size * size * inputs
    if threads == 1 or products < WORTH_THREADS:
        _convolve(job, 0, 1)
    else:
        in_parallel(lambda worker, workers: _convolve(job, worker, workers), threads)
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
def _finish(total: Real, out: Ptr, adds: bool, index: int, leak: f32) -> None:
    if adds:
        total = total + load(at(out, index), 0)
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
    image, weight, bias, stride, adds, leak, out = job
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
                    _finish(sums[k], result, adds, index + k * channels, leak)
    assert taps.size + padded_bias.size + seam.size  # keeps them alive while their pointers are in use


@inline
def _blend(near: Real, far: Real) -> Real:
    return near * f32(0.75) + far * f32(0.25)


def _upsample(x: Array, plus: Array | None = None) -> Array:
    _, rows, columns, channels = x.shape
    shape = 2 * rows, 2 * columns, channels
    if channels % N or (plus is not None and plus.shape[1:] != shape):
        raise ValueError(f"cannot upsample an image of shape {x.shape}")
    out = np.zeros(shape, f32) if plus is None else np.ascontiguousarray(plus[0], f32)
    _add_doubled(x[0], out)
    return out[None]


@kernel
def _add_doubled(image: Array, out: Array) -> None:
    """Double the rows and the columns bilinearly, and add the result to `out`."""
    rows, columns, channels = image.shape
    groups = channels // N
    width = columns * groups
    # One row, blended with its neighbour, and with a pixel from across the seam at each end.
    buffer = np.empty((width + 2 * groups) * N, f32)
    blended = at(buffer, groups * N)
    for row in range(2 * rows):
        far_row = min(max(row // 2 + row % 2 * 2 - 1, 0), rows - 1)
        near = at(image, row // 2 * width * N)
        far = at(image, far_row * width * N)
        for k in range(width):
            store(blended, k, _blend(load(near, k), load(far, k)))
        for group in range(groups):
            store(blended, group - groups, load(blended, width - groups + group))
            store(blended, width + group, load(blended, group))
        result = at(out, row * 2 * width * N)
        for group in range(groups):
            before = load(blended, group - groups)
            here = load(blended, group)
            for k in range(group, width, groups):
                after = load(blended, k + groups)
                left = 2 * k - group
                store(result, left, load(result, left) + _blend(here, before))
                store(result, left + groups, load(result, left + groups) + _blend(here, after))
                before = here
                here = after
    assert buffer.size  # keeps it alive while its pointer is in use


def numba_ops(threads: int = 1) -> Ops:
    """The backend, with this many CPU threads for its large convolutions; 0 for all cores."""
    return Ops(np, partial(_conv, threads=threads), _upsample)
