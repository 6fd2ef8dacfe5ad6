"""Nearest neighbours in Numba: 16 nearby queries walk the targets' box tree together, one in each vector lane."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit, prange
from numba.cpython.unsafe.numbers import trailing_zeros
from torch import Tensor

from oneview.kernels.neighbors.tree import Trees, allocate_trees, build_tree
from oneview.kernels.support.lanes import WIDTH, bits, highest, load, lowest, maximum, minimum, splat, store, where
from oneview.kernels.support.threads import threaded

_TILES_PER_TASK = 64

_inlined = njit(forceinline=True, _nrt=False)  # no reference counting on the arrays passed in


@_inlined
def _length(x: Any, y: Any, z: Any, zero: Any, manhattan: bool) -> Any:
    # Boxes and points are measured by the same roundings, so a box is never farther than a point inside it.
    if manhattan:
        return maximum(x, zero - x) + maximum(y, zero - y) + maximum(z, zero - z)
    return x * x + y * y + z * z


@_inlined
def _gap(low: Any, high: Any, other_low: Any, other_high: Any, zero: Any) -> Any:
    return maximum(maximum(low - other_high, other_low - high), zero)


@_inlined
def _load_tile(tiles: np.ndarray, tile: int) -> tuple[Any, Any, Any]:
    return load(tiles, tile * 3 * WIDTH), load(tiles, (tile * 3 + 1) * WIDTH), load(tiles, (tile * 3 + 2) * WIDTH)


@_inlined
def _distances(lanes: Any, tiles: np.ndarray, tile: int, slot: int, zero: Any, manhattan: bool) -> Any:
    """From the 16 points in `lanes` to one point of a tile."""
    at, (x, y, z) = np.uint64(tile), lanes
    dx, dy, dz = x - splat(tiles[at, 0, slot]), y - splat(tiles[at, 1, slot]), z - splat(tiles[at, 2, slot])
    return _length(dx, dy, dz, zero, manhattan)


@_inlined
def _lowest_id_at(distances: Any, distance: float, ids: np.ndarray, tile: int) -> int:
    return lowest(where(distances == splat(distance), load(ids, tile * WIDTH), splat(np.int32(2**31 - 1))))


@njit(cache=True)
def _search_tiles(queries: Trees, targets: Trees, cloud: int, span: range, manhattan: bool, results: Any) -> None:
    """Answer a `span` of one cloud's query tiles.

    The walk only tracks each query's best distance and the tile that gave it. Which point of that tile it was is
    worked out once, at the end.
    """
    query_tiles, query_ids = queries.tiles[cloud], queries.ids[cloud].view(np.uint32)
    tiles, ids, boxes, starts = targets.tiles[cloud], targets.ids[cloud], targets.boxes[cloud], targets.level_starts
    top = len(starts) - 2
    real = tiles.dtype.type
    zero, visited = splat(real(0)), splat(real(np.inf))
    lane_numbers = load(np.arange(WIDTH).astype(np.int32), 0)
    waiting = np.empty((top + 1, WIDTH), tiles.dtype)  # on each level, how far the children not yet visited are
    bests, best_tiles = np.empty(WIDTH, tiles.dtype), np.empty(WIDTH, np.int32)

    for query in span:
        lanes = x, y, z = _load_tile(query_tiles, query)
        x0, y0, z0 = splat(lowest(x)), splat(lowest(y)), splat(lowest(z))
        x1, y1, z1 = splat(highest(x)), splat(highest(y)), splat(highest(z))
        reach = np.finfo(tiles.dtype).max  # the worst lane's best distance
        best = splat(reach)
        level, node, entering = top, 0, True
        while level <= top:
            row = starts[level] + node
            if entering:
                low, high = _load_tile(boxes, 2 * row), _load_tile(boxes, 2 * row + 1)
                dx, dy = _gap(low[0], high[0], x0, x1, zero), _gap(low[1], high[1], y0, y1, zero)
                store(waiting, level * WIDTH, _length(dx, dy, _gap(low[2], high[2], z0, z1, zero), zero, manhattan))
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
            tile = node * WIDTH + np.int64(child)
            if level > 0:
                level, node, entering = level - 1, int(tile), True
                continue

            found = visited
            for slot in range(WIDTH):
                found = minimum(found, _distances(lanes, tiles, tile, slot, zero, manhattan))
            store(best_tiles, 0, where(found < best, splat(np.int32(tile)), load(best_tiles, 0)))
            ties = bits(found == best)
            best = minimum(found, best)
            reach = highest(best)
            while ties:
                lane, ties = trailing_zeros(ties), ties & (ties - 1)
                other = best_tiles[lane]
                here = _distances(_load_tile(tiles, tile), query_tiles, query, lane, zero, manhattan)
                there = _distances(_load_tile(tiles, other), query_tiles, query, lane, zero, manhattan)
                if _lowest_id_at(here, lowest(here), ids, tile) < _lowest_id_at(there, lowest(here), ids, other):
                    best_tiles[lane] = tile

        store(bests, 0, best)
        for lane in range(WIDTH):
            tile, point = best_tiles[lane], query_ids[query * WIDTH + lane]
            distances = _distances(_load_tile(tiles, tile), query_tiles, query, lane, zero, manhattan)
            results[0][cloud, point] = bests[lane]
            results[1][cloud, point] = _lowest_id_at(distances, bests[lane], ids, tile)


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
def _search(query_parts: Any, target_parts: Any, lengths: np.ndarray, manhattan: bool, results: Any) -> None:
    tasks_per_cloud = -(-results[0].shape[1] // (_TILES_PER_TASK * WIDTH))
    for task in prange(len(lengths) * tasks_per_cloud):
        cloud, part = divmod(np.int64(task), tasks_per_cloud)
        span = range(part * _TILES_PER_TASK, min((part + 1) * _TILES_PER_TASK, -(-lengths[cloud] // WIDTH)))
        _search_tiles(Trees(*query_parts), Trees(*target_parts), cloud, span, manhattan, results)


def search(
    x: Tensor, y: Tensor, x_lengths: Tensor, y_lengths: Tensor, manhattan: bool, results: Sequence[Tensor]
) -> None:
    """Fill in `results` for the valid points: distance and index from x to y, then from y to x.

    The second pair has no columns when only one direction is wanted.
    """
    # Parallel loops take plain tuples of arrays, but not named ones.
    x_trees, y_trees = tuple(allocate_trees(x.numpy())), tuple(allocate_trees(y.numpy()))
    _build(x.numpy(), y.numpy(), x_lengths.numpy(), y_lengths.numpy(), x_trees, y_trees)
    arrays = tuple(result.numpy() for result in results)
    _search(x_trees, y_trees, x_lengths.numpy() * (y_lengths.numpy() > 0), manhattan, arrays[:2])
    _search(y_trees, x_trees, y_lengths.numpy() * (x_lengths.numpy() > 0), manhattan, arrays[2:])
