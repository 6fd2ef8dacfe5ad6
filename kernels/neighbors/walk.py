"""The walk that every CPU search shares: 16 nearby queries go down a box tree together, one in each vector lane.

In the inner loops, indices are cast to unsigned integers, for which Numba leaves out its test for negative ones.
"""

from typing import Any

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros

from oneview.kernels.neighbors.tree import Trees
from oneview.kernels.support.lanes import WIDTH, bits, highest, load, lowest, maximum, splat, store, where
from oneview.kernels.support.threads import inlined

_LANE_NUMBERS = np.arange(WIDTH, dtype=np.int32)

_SORTED_SCANS = 3  # after this many tiles there is a good bound, and sorting the rest costs more than it saves


@inlined
def _length(x: Any, y: Any, z: Any, zero: Any, manhattan: bool) -> Any:
    # Boxes and points are measured by the same roundings, so a box is never farther than a point inside it.
    if manhattan:
        return maximum(x, zero - x) + maximum(y, zero - y) + maximum(z, zero - z)
    return x * x + y * y + z * z


@inlined
def _gap(low: Any, high: Any, other_low: Any, other_high: Any, zero: Any) -> Any:
    """Measure the space between two intervals, which is zero if they overlap."""
    return maximum(maximum(low - other_high, other_low - high), zero)


@inlined
def box_distances(low: Any, high: Any, other_low: Any, other_high: Any, zero: Any, manhattan: bool) -> Any:
    """Measure between two boxes in each lane. Each corner is a tuple of x, y and z lanes."""
    dx = _gap(low[0], high[0], other_low[0], other_high[0], zero)
    dy = _gap(low[1], high[1], other_low[1], other_high[1], zero)
    dz = _gap(low[2], high[2], other_low[2], other_high[2], zero)
    return _length(dx, dy, dz, zero, manhattan)


@inlined
def load_xyz(array: np.ndarray, row: int) -> tuple[Any, Any, Any]:
    """Read a row of an array that is laid out as (rows, xyz, 16): a tile, or one corner of a node's 16 boxes."""
    return load(array, row * 3 * WIDTH), load(array, (row * 3 + 1) * WIDTH), load(array, (row * 3 + 2) * WIDTH)


@inlined
def child_box(boxes: np.ndarray, node: int, child: int) -> tuple[Any, Any]:
    """Return one child's low and high corners, in every lane."""
    row = np.uint32(node)
    low = splat(boxes[row, 0, child]), splat(boxes[row, 1, child]), splat(boxes[row, 2, child])
    high = splat(boxes[row, 3, child]), splat(boxes[row, 4, child]), splat(boxes[row, 5, child])
    return low, high


@inlined
def point_distances(points: Any, tiles: np.ndarray, tile: int, slot: int, zero: Any, manhattan: bool) -> Any:
    """Measure from the 16 `points` to the point in one slot of a tile."""
    row = np.uint64(tile)
    dx = points[0] - splat(tiles[row, 0, slot])
    dy = points[1] - splat(tiles[row, 1, slot])
    dz = points[2] - splat(tiles[row, 2, slot])
    return _length(dx, dy, dz, zero, manhattan)


@njit(cache=True)
def walkable(trees: Trees, cloud: int) -> Any:
    """Return one cloud's tree as `next_tile` takes it."""
    waiting = np.empty((len(trees.level_starts) - 1, WIDTH), trees.boxes.dtype)
    return trees.boxes[cloud], trees.level_starts, waiting


@inlined
def load_queries(tiles: np.ndarray, tile: int) -> Any:
    """Return a tile's points, and the low and high corners of the box around them all."""
    x, y, z = load_xyz(tiles, tile)
    low = splat(lowest(x)), splat(lowest(y)), splat(lowest(z))
    high = splat(highest(x)), splat(highest(y)), splat(highest(z))
    return (x, y, z), low, high


@inlined
def _enter(tree: Any, level: int, node: int, queries: Any, manhattan: bool) -> None:
    """Measure from the queries' box to each child of a node."""
    boxes, level_starts, waiting = tree
    row = level_starts[level] + node
    zero = splat(boxes.dtype.type(0))
    distances = box_distances(
        load_xyz(boxes, 2 * row), load_xyz(boxes, 2 * row + 1), queries[1], queries[2], zero, manhattan
    )
    store(waiting, level * WIDTH, distances)


@inlined
def start_walk(tree: Any, queries: Any, manhattan: bool) -> tuple[int, int, int, int]:
    """Return the first position for `next_tile`."""
    top_level = len(tree[1]) - 2
    _enter(tree, top_level, 0, queries, manhattan)
    return top_level, 0, 0, 0


@inlined
def next_tile(tree: Any, position: Any, queries: Any, best: Any, manhattan: bool) -> tuple[int, Any]:
    """Walk on, depth first and a node's closest child first, to a tile that may improve on some query's `best`.

    Args:
        tree: One cloud's boxes, its level starts, and a scratch array (levels, 16). That holds each level's distances
            to children, which are infinite once visited.
        position: The level, the node within it, a bit for each of its tiles that is still to be taken in any order,
            and the number of tiles so far.
        queries: As `load_queries` gives them.
        best: The finite distance, in each lane, beyond which that query has no use for a target.
        manhattan: Whether distances are Manhattan ones, and not squared.

    Returns:
        The tile, or -1 at the end of the walk, and the new position.
    """
    boxes, level_starts, waiting = tree
    level, node, unsorted, scans = position
    zero = splat(boxes.dtype.type(0))
    infinity = splat(boxes.dtype.type(np.inf))
    bound = highest(best)
    while level < len(level_starts) - 1:
        # Choose the next child, or go back up.
        if unsorted:
            child = np.uint32(trailing_zeros(unsorted))
            unsorted &= unsorted - 1
        else:
            distances = load(waiting, level * WIDTH)
            closest = lowest(distances)
            if closest > bound:
                level += 1
                node >>= 4  # a parent has 16 children
                continue
            if level == 0 and scans >= _SORTED_SCANS:
                unsorted = bits(distances <= splat(bound))
                store(waiting, 0, infinity)
                continue
            child = np.uint32(trailing_zeros(bits(distances == splat(closest))))
            store(waiting, level * WIDTH, where(load(_LANE_NUMBERS, 0) == splat(np.int32(child)), infinity, distances))

        # Skip the child unless it may improve on some query's best, and go down if it is not a tile.
        low, high = child_box(boxes, level_starts[level] + node, child)
        if not bits(box_distances(low, high, queries[0], queries[0], zero, manhattan) <= best):
            continue
        if level == 0:
            return node * WIDTH + np.int64(child), (level, node, unsorted, scans + 1)
        level -= 1
        node = node * WIDTH + np.int64(child)
        _enter(tree, level, node, queries, manhattan)
    return -1, (level, node, unsorted, scans)
