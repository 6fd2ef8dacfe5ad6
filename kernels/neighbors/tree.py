"""The CPU's search structure: points sorted along a Hilbert curve, cut into tiles of 16, under a 16-way box tree."""

from typing import NamedTuple

import numpy as np
from numba import njit

from oneview.kernels.support.lanes import WIDTH, highest, load, lowest
from oneview.kernels.support.threads import inlined

_BITS = 5
_GRID_SIZE = 1 << _BITS  # cells along each axis, so that a cell's rank on the curve fits in two bytes
_MAX_LEVELS = 16
_CROWDED = 2 * WIDTH  # a cell with more points than this is sorted again


class Trees(NamedTuple):
    """One tree for each cloud of a batch."""

    tiles: np.ndarray  # (B, tiles, xyz, 16); a cloud's last tile is filled up with copies of its last point
    ids: np.ndarray  # (B, tiles * 16), each point's index in its cloud
    boxes: np.ndarray  # (B, nodes, low xyz and high xyz, 16), the boxes of each node's children
    level_starts: np.ndarray  # the first node of each level, then the node count. Level 0's children are tiles


@inlined
def ceil_div(a: int, b: int) -> int:
    """Divide, and round up."""
    return -(-a // b)


@njit(cache=True)
def allocate_trees(points: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the unfilled fields of `Trees` for `points` (B, N, 3). Parallel loops do not accept named tuples."""
    batch, count, _ = points.shape
    tile_count = max(ceil_div(count, WIDTH), 1)
    level_starts = np.zeros(_MAX_LEVELS, np.int64)
    levels = 0
    nodes = tile_count
    while levels == 0 or nodes > 1:
        nodes = ceil_div(nodes, WIDTH)
        levels += 1
        level_starts[levels] = level_starts[levels - 1] + nodes
    return (
        np.empty((batch, tile_count, 3, WIDTH), points.dtype),
        np.empty((batch, tile_count * WIDTH), np.int32),
        np.empty((batch, level_starts[levels], 6, WIDTH), points.dtype),
        level_starts[: levels + 1],
    )


def _hilbert_ranks() -> np.ndarray:
    """Compute each cell's position along a Hilbert curve through a 32^3 grid, by Skilling's transform.

    Unlike the Morton curve it never jumps, so 16 consecutive points have a tight box.
    """
    axes = np.indices((_GRID_SIZE,) * 3, dtype=np.uint16).reshape(3, -1)  # (xyz, cells)
    for bit in range(_BITS - 1, 0, -1):
        lower_bits = (1 << bit) - 1
        for axis in axes:  # invert x's lower bits where this bit is set, and elsewhere exchange them with this axis's
            invert = (axis >> bit) & 1
            exchange = ((axes[0] ^ axis) & lower_bits) * (1 - invert)
            axis ^= exchange
            axes[0] ^= exchange | (invert * lower_bits)

    gray_code = np.zeros_like(axes[0])  # the three axes' bits, interleaved
    for bit in range(_BITS):
        for number, axis in enumerate(axes):
            gray_code |= ((axis >> bit) & 1) << (3 * bit + 2 - number)
    return np.bitwise_xor.reduce([gray_code >> shift for shift in range(3 * _BITS)])


_RANKS = _hilbert_ranks()


@njit(cache=True)
def _sort_span(points: np.ndarray, order: np.ndarray, keys: np.ndarray, scratch: np.ndarray) -> bool:
    """Stably sort `order` along a curve through its points' bounding box, and leave their ranks in `keys`.

    Returns:
        False, with nothing sorted, if the points all coincide.
    """
    x_min = x_max = points[order[0], 0]
    y_min = y_max = points[order[0], 1]
    z_min = z_max = points[order[0], 2]
    for point in order:
        x, y, z = points[point, 0], points[point, 1], points[point, 2]
        x_min, x_max = min(x_min, x), max(x_max, x)
        y_min, y_max = min(y_min, y), max(y_max, y)
        z_min, z_max = min(z_min, z), max(z_max, z)
    extent = np.float64(max(x_max - x_min, y_max - y_min, z_max - z_min))
    if extent < 1e-300:
        return False
    scale = (_GRID_SIZE - 0.01) / extent

    # A radix sort, by the key's low byte and then its high byte. These hold the next free slot for each byte value.
    low_slots = np.zeros(257, np.uint32)
    high_slots = np.zeros(257, np.uint32)
    for i in range(len(order)):
        point = order[i]
        cell_x = int((points[point, 0] - x_min) * scale)
        cell_y = int((points[point, 1] - y_min) * scale)
        cell_z = int((points[point, 2] - z_min) * scale)
        key = _RANKS[np.uint32((cell_x * _GRID_SIZE + cell_y) * _GRID_SIZE + cell_z)]
        keys[i] = key
        low_slots[(key & 255) + 1] += 1
        high_slots[(key >> 8) + 1] += 1
    for digit in range(256):
        low_slots[digit + 1] += low_slots[digit]
        high_slots[digit + 1] += high_slots[digit]
    for i in range(len(order)):
        digit = keys[i] & 255
        scratch[low_slots[digit]] = (np.int64(keys[i]) << 32) | order[i]
        low_slots[digit] += 1
    for i in range(len(order)):
        key_and_point = scratch[i]
        digit = (key_and_point >> 40) & 255
        slot = high_slots[digit]
        order[slot] = key_and_point  # keeps the low 32 bits
        keys[slot] = key_and_point >> 32
        high_slots[digit] += 1
    return True


@njit(cache=True)
def _sort(points: np.ndarray, order: np.ndarray, redundant: np.ndarray, copies: int) -> None:
    """Fill `order` with the points' curve order, and mark the tiles that only repeat `copies` earlier points.

    A crowded cell is sorted again inside its bounding box, so clusters and outliers cost little.
    """
    keys = np.empty(len(order), np.uint16)
    scratch = np.empty(len(order), np.int64)
    for i in range(len(order)):
        order[i] = i
    spans = [(0, len(order))]
    while spans:
        start, stop = spans.pop()
        if not _sort_span(points, order[start:stop], keys[start:stop], scratch):
            redundant[ceil_div(start + copies, WIDTH) : stop // WIDTH] = True
            continue
        while start + _CROWDED < stop:
            end = start + _CROWDED
            if keys[start] != keys[end]:
                start += 1
                continue
            while end < stop and keys[end] == keys[start]:
                end += 1
            spans.append((start, end))
            start = end


@njit(cache=True)
def build_tree(points: np.ndarray, trees: Trees, cloud: int, copies: int) -> None:
    """Fill tree number `cloud` from (N, 3) points. Children that hold nothing get inside-out, unreachable boxes.

    A search can use at most `copies` of a repeated point, so the rest may be left out of the boxes.
    """
    tiles = trees.tiles[cloud]
    boxes = trees.boxes[cloud]
    order = trees.ids[cloud].view(np.uint32)
    boxes[:, :3] = np.inf
    boxes[:, 3:] = -np.inf
    count = len(points)
    if count == 0:
        return

    redundant = np.zeros(len(tiles), np.bool_)
    _sort(points, order[:count], redundant, copies)
    order[count:] = order[count - 1]
    tile_count = ceil_div(count, WIDTH)
    for tile in range(tile_count):
        for lane in range(WIDTH):
            point = order[tile * WIDTH + lane]
            for axis in range(3):
                tiles[tile, axis, lane] = points[point, axis]

    for tile in range(tile_count):
        if not redundant[tile]:
            for axis in range(3):
                values = load(tiles, (tile * 3 + axis) * WIDTH)
                boxes[tile // WIDTH, axis, tile % WIDTH] = lowest(values)
                boxes[tile // WIDTH, axis + 3, tile % WIDTH] = highest(values)
    merge_boxes(boxes, trees.level_starts)


@njit(cache=True)
def merge_boxes(boxes: np.ndarray, level_starts: np.ndarray) -> None:
    """Fill one tree's upper levels from the boxes of its tiles."""
    for level in range(1, len(level_starts) - 1):
        for child in range(level_starts[level] - level_starts[level - 1]):
            node = level_starts[level] + child // WIDTH
            child_offset = (level_starts[level - 1] + child) * 6 * WIDTH
            for axis in range(3):
                boxes[node, axis, child % WIDTH] = lowest(load(boxes, child_offset + axis * WIDTH))
                boxes[node, axis + 3, child % WIDTH] = highest(load(boxes, child_offset + (axis + 3) * WIDTH))
