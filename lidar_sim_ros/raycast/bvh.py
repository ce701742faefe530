"""An eight-wide bounding volume hierarchy, built by the binned surface-area heuristic.

A node is seven rows: its children's centres (x, y, z), half sizes (x, y, z) and links. A link is a node's
index, or ~index of a leaf. An unused child has a negative half size. Node 0 is the root.

While building, a box is the row (low x, y, z, item, -high x, y, z, 0), so a union is a single min().
"""

from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline, kernel
from lidar_sim_ros.compute.simd.lanes import N
from lidar_sim_ros.compute.simd.pointers import Ptr, aligned_rows, as_ints, at, load, read3, store, store3
from lidar_sim_ros.compute.simd.vectors import BIG, ONE, ZERO, add, f32, max3, min3, sub

CENTRE, HALF, LINK, NODE_ROWS = 0, 3, 6, 7
NODE = NODE_ROWS * N
BINS = 16
ITEM_BIAS = 0x00800000  # keeps an item's number, which rides among floats, from reading as a denormal


class Tree(NamedTuple):
    nodes: Array
    spans: Array  # each leaf's start and end in `order`
    order: Array  # the items' numbers
    depth: int


def build_tree(boxes: Array, leaf_size: int) -> Tree:
    """Build over rows made by `set_box`, which are reordered in place."""
    room = max(1, len(boxes))  # pages that are never touched cost nothing
    nodes, spans = np.empty((room, NODE), f32), np.empty((room, 2), np.int32)
    node_count, leaf_count, depth = _build(boxes, leaf_size, nodes, spans, np.empty(80 * N, f32))
    kept = aligned_rows(node_count * NODE_ROWS).reshape(node_count, NODE)
    kept[:] = nodes[:node_count]
    return Tree(kept, spans[:leaf_count], boxes.view(np.int32)[:, 3] - ITEM_BIAS, depth)


def stack_size(depth: int) -> int:
    """The most entries that a depth-first walk holds: each level leaves seven siblings waiting."""
    return (N - 1) * depth + 1


@inline
def set_box(box: Ptr, item: int, low: tuple, high: tuple) -> None:
    box[0], box[1], box[2] = low
    box[4], box[5], box[6], box[7] = -high[0], -high[1], -high[2], ZERO
    as_ints(box)[3] = item + ITEM_BIAS


@inline
def _area(box: Ptr) -> float:
    x, y, z = add(read3(box, 0, 1), read3(box, 4, 1))
    return x * y + y * z + z * x


@inline
def _enclose(boxes: Ptr, start: int, end: int, out: Ptr) -> None:
    store(out, 0, BIG)
    union = load(out, 0)
    for i in range(start, end):
        union = min(union, load(boxes, i))
    store(out, 0, union)


@inline
def _bin(box: Ptr, axis: int, low: tuple, per_metre: tuple) -> int:
    return int((box[axis] - box[axis + 4] - low[axis]) * per_metre[axis])


@inline
def _cheapest_plane(bins: Ptr, count: Ptr, total: int, leaf_size: int, work: Ptr) -> tuple[int, int]:
    """The axis, or -1 if no plane separates anything, and the first bin beyond the plane."""
    box, beyond = work, at(work, N)
    best, best_axis, cut = np.inf, -1, 0
    for axis in range(3):
        for forward in (False, True):
            store(box, 0, BIG)
            items = 0
            for step in range(1, BINS):
                plane, j = (step, step - 1) if forward else (BINS - step, BINS - step)
                store(box, 0, min(load(box, 0), load(bins, axis * BINS + j)))
                items += count[axis * BINS + j]
                cost = _area(box) * np.ceil(items / leaf_size)
                if not forward:
                    beyond[plane] = cost
                elif 0 < items < total and cost + beyond[plane] < best:
                    best, best_axis, cut = cost + beyond[plane], axis, plane
    return best_axis, cut


@kernel
def _split(items: Array, start: int, end: int, leaf_size: int, scratch: Array) -> int:
    """Partition items[start:end] at the cheapest plane; return where the second part starts."""
    boxes, bins, work = at(items, 0), at(scratch, 0), at(scratch, 3 * BINS * N)
    count = as_ints(at(work, N + BINS))
    low, high = (BIG, BIG, BIG), (-BIG, -BIG, -BIG)
    for i in range(start, end):
        twice_centre = sub(read3(boxes, N * i, 1), read3(boxes, N * i + 4, 1))
        low, high = min3(low, twice_centre), max3(high, twice_centre)
    size, top = add(sub(high, low), (f32(1e-4), f32(1e-4), f32(1e-4))), f32(BINS - 0.01)
    per_metre = top / size[0], top / size[1], top / size[2]
    for j in range(3 * BINS):
        store(bins, j, BIG)
        count[j] = 0
    for i in range(start, end):
        for axis in range(3):
            j = axis * BINS + _bin(at(boxes, N * i), axis, low, per_metre)
            store(bins, j, min(load(bins, j), load(boxes, i)))
            count[j] += 1
    axis, cut = _cheapest_plane(bins, count, end - start, leaf_size, work)
    if axis < 0:
        return (start + end) // 2
    middle = start
    for i in range(start, end):
        goes_first, box = _bin(at(boxes, N * i), axis, low, per_metre) < cut, load(boxes, i)
        store(boxes, i, load(boxes, middle))
        store(boxes, middle, box)
        middle += goes_first
    return middle


@inline
def _write_bounds(node: Ptr, boxes: Ptr, children: int) -> None:
    store3(node, CENTRE, (ZERO, ZERO, ZERO))
    store3(node, HALF, (-ONE, -ONE, -ONE))
    store(as_ints(node), LINK, 0)
    for child in range(children):
        for axis in range(3):
            low, high = boxes[N * child + axis], -boxes[N * child + axis + 4]
            node[N * (CENTRE + axis) + child] = (low + high) / 2
            node[N * (HALF + axis) + child] = (high - low) / 2 + 2e-7 * (abs(low) + abs(high))


@kernel
def _build(items: Array, leaf_size: int, nodes: Array, leaves: Array, scratch: Array) -> tuple[int, int, int]:
    """Fill `nodes` and `leaves`; return both counts and the depth."""
    boxes, start, end = at(scratch, 64 * N), as_ints(at(scratch, 72 * N)), as_ints(at(scratch, 73 * N))
    todo, node_count, leaf_count, deepest = [(0, 0, len(items), 1)], 1, 0, 1
    while todo:
        index, start[0], end[0], depth = todo.pop()
        _enclose(at(items, 0), start[0], end[0], boxes)
        # Subtrees that fit one node are left whole, which keeps the bottom nodes full.
        whole = leaf_size * (1 if end[0] - start[0] <= 14 * leaf_size else 7)
        children, deepest = min(1, len(items)), max(deepest, depth)
        while children < N:
            pick, largest = -1, -1.0
            for c in range(children):
                if end[c] - start[c] > whole and _area(at(boxes, N * c)) > largest:
                    pick, largest = c, _area(at(boxes, N * c))
            if pick < 0:
                break
            middle = _split(items, np.int64(start[pick]), np.int64(end[pick]), leaf_size, scratch)
            start[children], end[children], end[pick] = middle, end[pick], middle
            for c in (pick, children):
                _enclose(at(items, 0), start[c], end[c], at(boxes, N * c))
            children += 1
        node = at(nodes, index * NODE)
        _write_bounds(node, boxes, children)
        for c in range(children):
            if end[c] - start[c] > leaf_size:
                as_ints(node)[N * LINK + c] = node_count
                todo.append((node_count, np.int64(start[c]), np.int64(end[c]), depth + 1))  # type: ignore[arg-type]
                node_count += 1
            else:
                as_ints(node)[N * LINK + c] = ~leaf_count
                leaves[leaf_count, 0], leaves[leaf_count, 1] = start[c], end[c]
                leaf_count += 1
    return node_count, leaf_count, deepest
