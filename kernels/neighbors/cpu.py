"""Nearest neighbours in Numba: 16 nearby queries walk the targets' box tree together, one in each vector lane."""

from typing import Any

import numpy as np
from numba import njit, prange
from numba.cpython.unsafe.numbers import trailing_zeros
from torch import Tensor

from oneview.kernels.neighbors.tree import Trees, allocate_trees, build_tree
from oneview.kernels.support.lanes import WIDTH, bits, highest, load, lowest, maximum, minimum, splat, store, where
from oneview.kernels.support.threads import threaded

_TILES_PER_TASK = 128


@njit(inline="always")
def _length(x: Any, y: Any, z: Any, zero: Any, manhattan: bool) -> Any:
    # Boxes and points are measured by the same roundings, so a box is never farther than a point inside it.
    if manhattan:
        return maximum(x, zero - x) + maximum(y, zero - y) + maximum(z, zero - z)
    return x * x + y * y + z * z


@njit(inline="always")
def _gap(low: Any, high: Any, other_low: Any, other_high: Any, zero: Any) -> Any:
    return maximum(maximum(low - other_high, other_low - high), zero)


@njit(cache=True)
def _search_tiles(
    queries: Trees, targets: Trees, cloud: int, first: int, stop: int, manhattan: bool, nearest: np.ndarray
) -> None:
    """Answer query tiles `first` to `stop` of one cloud, in `nearest` (N,)."""
    query_tiles, query_ids = queries.tiles[cloud], queries.ids[cloud].view(np.uint32)
    tiles, ids, boxes, starts = targets.tiles[cloud], targets.ids[cloud], targets.boxes[cloud], targets.level_starts
    top = len(starts) - 2
    real = tiles.dtype.type
    zero, visited = splat(real(0)), splat(real(np.inf))
    lane_numbers = load(np.arange(WIDTH).astype(np.int32), 0)
    waiting = np.empty((top + 1, WIDTH), tiles.dtype)  # on each level, how far the children not yet visited are
    found = np.empty(WIDTH, np.int32)

    for query in range(first, stop):
        x = load(query_tiles, query * 3 * WIDTH)
        y = load(query_tiles, (query * 3 + 1) * WIDTH)
        z = load(query_tiles, (query * 3 + 2) * WIDTH)
        x0, y0, z0 = splat(lowest(x)), splat(lowest(y)), splat(lowest(z))
        x1, y1, z1 = splat(highest(x)), splat(highest(y)), splat(highest(z))
        reach = np.finfo(tiles.dtype).max  # the worst lane's best distance
        best, best_id = splat(reach), splat(np.int32(-1))
        level, node, entering = top, 0, True
        while level <= top:
            row = starts[level] + node
            if entering:
                at = row * 6 * WIDTH
                dx = _gap(load(boxes, at), load(boxes, at + 3 * WIDTH), x0, x1, zero)
                dy = _gap(load(boxes, at + WIDTH), load(boxes, at + 4 * WIDTH), y0, y1, zero)
                dz = _gap(load(boxes, at + 2 * WIDTH), load(boxes, at + 5 * WIDTH), z0, z1, zero)
                store(waiting, level * WIDTH, _length(dx, dy, dz, zero, manhattan))
                entering = False
            distances = load(waiting, level * WIDTH)
            closest = lowest(distances)
            if closest > reach:
                level, node = level + 1, node >> 4
                continue
            child = np.uint32(trailing_zeros(bits(distances == splat(closest))))
            store(waiting, level * WIDTH, where(lane_numbers == splat(np.int32(child)), visited, distances))

            box = np.uint32(row)
            dx = _gap(splat(boxes[box, 0, child]), splat(boxes[box, 3, child]), x, x, zero)
            dy = _gap(splat(boxes[box, 1, child]), splat(boxes[box, 4, child]), y, y, zero)
            dz = _gap(splat(boxes[box, 2, child]), splat(boxes[box, 5, child]), z, z, zero)
            if not bits(_length(dx, dy, dz, zero, manhattan) <= best):
                continue
            if level > 0:
                level, node, entering = level - 1, node * WIDTH + child, True
                continue
            tile = np.uint32(node * WIDTH + child)
            for slot in range(WIDTH):
                dx, dy = x - splat(tiles[tile, 0, slot]), y - splat(tiles[tile, 1, slot])
                distance = _length(dx, dy, z - splat(tiles[tile, 2, slot]), zero, manhattan)
                point = splat(ids[np.uint32(tile * WIDTH + slot)])
                best_id = where((distance < best) | ((distance == best) & (point < best_id)), point, best_id)
                best = minimum(distance, best)
            reach = highest(best)
        store(found, 0, best_id)
        for lane in range(WIDTH):
            nearest[query_ids[query * WIDTH + lane]] = found[lane]


@threaded
def _build(
    x: np.ndarray, y: np.ndarray, x_lengths: np.ndarray, y_lengths: np.ndarray, x_parts: Any, y_parts: Any
) -> None:
    for task in prange(2 * len(x)):
        cloud = np.int64(task) // 2
        if task % 2:
            build_tree(y[cloud, : y_lengths[cloud]], Trees(*y_parts), cloud)
        else:
            build_tree(x[cloud, : x_lengths[cloud]], Trees(*x_parts), cloud)


@threaded
def _search(query_parts: Any, target_parts: Any, lengths: np.ndarray, manhattan: bool, nearest: np.ndarray) -> None:
    tasks_per_cloud = -(-nearest.shape[1] // (_TILES_PER_TASK * WIDTH))
    for task in prange(len(lengths) * tasks_per_cloud):
        cloud, part = divmod(np.int64(task), tasks_per_cloud)
        first = part * _TILES_PER_TASK
        stop = min(first + _TILES_PER_TASK, -(-lengths[cloud] // WIDTH))
        _search_tiles(Trees(*query_parts), Trees(*target_parts), cloud, first, stop, manhattan, nearest[cloud])


def search(
    x: Tensor, y: Tensor, x_lengths: Tensor, y_lengths: Tensor, manhattan: bool, x_to_y: Tensor, y_to_x: Tensor
) -> None:
    """Fill in each valid point's nearest index. `y_to_x` has no columns when only one direction is wanted."""
    # Parallel loops take plain tuples of arrays, but not named ones.
    x_trees, y_trees = tuple(allocate_trees(x.numpy())), tuple(allocate_trees(y.numpy()))
    _build(x.numpy(), y.numpy(), x_lengths.numpy(), y_lengths.numpy(), x_trees, y_trees)
    _search(x_trees, y_trees, x_lengths.numpy(), manhattan, x_to_y.numpy())
    _search(y_trees, x_trees, y_lengths.numpy(), manhattan, y_to_x.numpy())
