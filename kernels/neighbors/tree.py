"""The CPU's search structure: points sorted along a Hilbert curve, cut into tiles of 16, under a 16-way box tree."""

from typing import NamedTuple

import numpy as np
from numba import njit

from oneview.kernels.support.lanes import WIDTH, highest, load, lowest

_BITS = 5
_SIDE = 1 << _BITS


class Trees(NamedTuple):
    """One tree for each cloud of a batch."""

    tiles: np.ndarray  # (B, tiles, xyz, 16); a cloud's last tile is filled up with copies of its last point
    ids: np.ndarray  # (B, tiles * 16), each point's index in its cloud
    boxes: np.ndarray  # (B, nodes, low xyz and high xyz, 16), the boxes of each node's children
    level_starts: np.ndarray  # the first node of each level, then the node count. Level 0's children are tiles


@njit(cache=True)
def allocate_trees(points: np.ndarray) -> tuple[np.ndarray, ...]:
    """The fields of `Trees`. Parallel loops take plain tuples of arrays, but not named ones."""
    batch, count, _ = points.shape
    tiles = nodes = max(-(-count // WIDTH), 1)
    starts, levels = np.zeros(WIDTH, np.int64), 0
    while levels == 0 or nodes > 1:
        nodes, levels = -(-nodes // WIDTH), levels + 1
        starts[levels] = starts[levels - 1] + nodes
    return (
        np.empty((batch, tiles, 3, WIDTH), points.dtype),
        np.empty((batch, tiles * WIDTH), np.int32),
        np.empty((batch, starts[levels], 6, WIDTH), points.dtype),
        starts[: levels + 1],
    )


def _hilbert_ranks() -> np.ndarray:
    """Each cell's position along a Hilbert curve through a 32^3 grid (Skilling's transform).

    Unlike the Morton curve it never jumps, so 16 consecutive points have a tight box.
    """
    axes = np.indices((_SIDE,) * 3, dtype=np.uint16).reshape(3, -1)
    for bit in range(_BITS - 1, 0, -1):
        below = (1 << bit) - 1
        for axis in axes:
            invert = (axis >> bit) & 1
            exchange = ((axes[0] ^ axis) & below) * (1 - invert)
            axis ^= exchange
            axes[0] ^= exchange | invert * below
    gray = sum(((axes[axis] >> bit) & 1) << (3 * bit + 2 - axis) for bit in range(_BITS) for axis in range(3))
    return np.bitwise_xor.reduce([gray >> shift for shift in range(3 * _BITS)])


_RANKS = _hilbert_ranks()


@njit(cache=True)
def _sort_span(points: np.ndarray, order: np.ndarray, keys: np.ndarray, spare: np.ndarray) -> bool:
    """Stably sort `order` along a curve through its points' own box. False if the points all coincide."""
    x0 = x1 = points[order[0], 0]
    y0 = y1 = points[order[0], 1]
    z0 = z1 = points[order[0], 2]
    for point in order:
        x, y, z = points[point, 0], points[point, 1], points[point, 2]
        x0, x1, y0, y1, z0, z1 = min(x0, x), max(x1, x), min(y0, y), max(y1, y), min(z0, z), max(z1, z)
    extent = np.float64(max(x1 - x0, y1 - y0, z1 - z0))
    if extent < 1e-300:
        return False
    scale = (_SIDE - 0.01) / extent
    low, high = np.zeros(257, np.uint32), np.zeros(257, np.uint32)
    for i in range(len(order)):
        point = order[i]
        x, y, z = (points[point, 0] - x0) * scale, (points[point, 1] - y0) * scale, (points[point, 2] - z0) * scale
        key = _RANKS[np.uint32((int(x) * _SIDE + int(y)) * _SIDE + int(z))]
        keys[i] = key
        low[(key & 255) + 1] += 1
        high[(key >> 8) + 1] += 1
    for digit in range(256):
        low[digit + 1] += low[digit]
        high[digit + 1] += high[digit]
    for i in range(len(order)):
        digit = keys[i] & 255
        spare[low[digit]] = np.int64(keys[i]) << 32 | order[i]
        low[digit] += 1
    for i in range(len(order)):
        digit = spare[i] >> 40 & 255
        order[high[digit]], keys[high[digit]] = spare[i], spare[i] >> 32
        high[digit] += 1
    return True


@njit(cache=True)
def _sort(points: np.ndarray, order: np.ndarray, redundant: np.ndarray) -> None:
    """Fill `order` with the points' curve order, and mark the tiles that only repeat an earlier point.

    A crowded cell is sorted again inside its own box, so clusters and outliers cost little.
    """
    keys, spare = np.empty(len(order), np.uint16), np.empty(len(order), np.int64)
    for i in range(len(order)):
        order[i] = i
    spans = [(0, len(order))]
    while spans:
        start, stop = spans.pop()
        if not _sort_span(points, order[start:stop], keys[start:stop], spare):
            redundant[start // WIDTH + 1 : stop // WIDTH] = True
            continue
        while start + 2 * WIDTH < stop:
            end = start + 2 * WIDTH
            if keys[start] != keys[end]:
                start += 1
                continue
            while end < stop and keys[end] == keys[start]:
                end += 1
            spans.append((start, end))
            start = end


@njit(cache=True)
def build_tree(points: np.ndarray, trees: Trees, cloud: int) -> None:
    """Fill tree number `cloud` from (N, 3) points. Children that hold nothing get inside-out, unreachable boxes."""
    tiles, boxes, starts = trees.tiles[cloud], trees.boxes[cloud], trees.level_starts
    order = trees.ids[cloud].view(np.uint32)
    boxes[:, :3], boxes[:, 3:] = np.inf, -np.inf
    count = len(points)
    if count == 0:
        return
    redundant = np.zeros(len(tiles), np.bool_)
    _sort(points, order[:count], redundant)
    order[count:] = order[count - 1]
    for tile in range(-(-count // WIDTH)):
        for lane in range(WIDTH):
            point = order[tile * WIDTH + lane]
            for axis in range(3):
                tiles[tile, axis, lane] = points[point, axis]
    for tile in range(-(-count // WIDTH)):
        if not redundant[tile]:
            for axis in range(3):
                values = load(tiles, (tile * 3 + axis) * WIDTH)
                boxes[tile // WIDTH, axis, tile % WIDTH] = lowest(values)
                boxes[tile // WIDTH, axis + 3, tile % WIDTH] = highest(values)
    for level in range(1, len(starts) - 1):
        for child in range(starts[level] - starts[level - 1]):
            node, below = starts[level] + child // WIDTH, (starts[level - 1] + child) * 6 * WIDTH
            for axis in range(3):
                boxes[node, axis, child % WIDTH] = lowest(load(boxes, below + axis * WIDTH))
                boxes[node, axis + 3, child % WIDTH] = highest(load(boxes, below + (axis + 3) * WIDTH))
