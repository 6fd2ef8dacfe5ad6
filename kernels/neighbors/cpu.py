"""Nearest neighbours in Numba: 16 nearby queries walk the targets' box tree together, one in each vector lane."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit, prange
from numba.cpython.unsafe.numbers import trailing_zeros
from torch import Tensor

from oneview.kernels.neighbors.tree import Trees, allocate_trees, build_tree
from oneview.kernels.support.lanes import WIDTH, bits, highest, load, lowest, maximum, minimum, splat, store, where
from oneview.kernels.support.threads import SERIAL_BELOW, inlined, threaded

MAX_COORDINATE = 1e18  # squared distances stay finite in float32

_POINTS_PER_TASK = 32 * WIDTH
_SORTED_SCANS = 3  # after which a node's tiles are taken in any order


@inlined
def _length(x: Any, y: Any, z: Any, zero: Any, manhattan: bool) -> Any:
    # Boxes and points are measured by the same roundings, so a box is never farther than a point inside it.
    if manhattan:
        return maximum(x, zero - x) + maximum(y, zero - y) + maximum(z, zero - z)
    return x * x + y * y + z * z


@inlined
def _gap(low: Any, high: Any, other_low: Any, other_high: Any, zero: Any) -> Any:
    return maximum(maximum(low - other_high, other_low - high), zero)


@inlined
def _load_tile(tiles: np.ndarray, tile: int) -> tuple[Any, Any, Any]:
    return load(tiles, tile * 3 * WIDTH), load(tiles, (tile * 3 + 1) * WIDTH), load(tiles, (tile * 3 + 2) * WIDTH)


@inlined
def _distances(lanes: Any, tiles: np.ndarray, tile: int, slot: int, zero: Any, manhattan: bool) -> Any:
    """From the 16 points in `lanes` to one point of a tile."""
    at, (x, y, z) = np.uint64(tile), lanes
    dx, dy, dz = x - splat(tiles[at, 0, slot]), y - splat(tiles[at, 1, slot]), z - splat(tiles[at, 2, slot])
    return _length(dx, dy, dz, zero, manhattan)


@inlined
def _lowest_id_at(distances: Any, distance: float, ids: np.ndarray, tile: int) -> int:
    return lowest(where(distances == splat(distance), load(ids, tile * WIDTH), splat(np.int32(2**31 - 1))))


@njit(cache=True)
def _search_tiles(queries: Trees, targets: Trees, cloud: int, span: range, manhattan: bool, results: Any) -> None:
    """Answer a `span` of one cloud's query tiles, in their order.

    The walk only tracks each query's best distance and the tile that gave it. Which point of that tile it was is
    worked out once, at the end.
    """
    query_tiles, (bests, nearest) = queries.tiles[cloud], results
    tiles, ids, boxes, starts = targets.tiles[cloud], targets.ids[cloud], targets.boxes[cloud], targets.level_starts
    top = len(starts) - 2
    real = tiles.dtype.type
    zero, visited = splat(real(0)), splat(real(np.inf))
    lane_numbers = load(np.arange(WIDTH).astype(np.int32), 0)
    waiting = np.empty((top + 1, WIDTH), tiles.dtype)  # on each level, how far the children not yet visited are
    best_tiles = np.empty(WIDTH, np.int32)

    for query in span:
        lanes = x, y, z = _load_tile(query_tiles, query)
        x0, y0, z0 = splat(lowest(x)), splat(lowest(y)), splat(lowest(z))
        x1, y1, z1 = splat(highest(x)), splat(highest(y)), splat(highest(z))
        reach = np.finfo(tiles.dtype).max  # the worst lane's best distance
        best = splat(reach)
        level, node, entering, unordered, scans = top, 0, True, 0, 0
        while level <= top:
            row = starts[level] + node
            if entering:
                low, high = _load_tile(boxes, 2 * row), _load_tile(boxes, 2 * row + 1)
                dx, dy = _gap(low[0], high[0], x0, x1, zero), _gap(low[1], high[1], y0, y1, zero)
                store(waiting, level * WIDTH, _length(dx, dy, _gap(low[2], high[2], z0, z1, zero), zero, manhattan))
                entering = False
            distances = load(waiting, level * WIDTH)
            if unordered:  # once there is a bound, sorting a node's tiles costs more than it saves
                child, unordered = np.uint32(trailing_zeros(unordered)), unordered & (unordered - 1)
                if not unordered:
                    store(waiting, 0, visited)
            else:
                closest = lowest(distances)
                if closest > reach:
                    level, node = level + 1, node >> 4
                    continue
                if level == 0 and scans >= _SORTED_SCANS:
                    unordered = bits(distances <= splat(reach))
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
            reach, scans = highest(best), scans + 1
            while ties:
                lane, ties = trailing_zeros(ties), ties & (ties - 1)
                other = best_tiles[lane]
                here = _distances(_load_tile(tiles, tile), query_tiles, query, lane, zero, manhattan)
                there = _distances(_load_tile(tiles, other), query_tiles, query, lane, zero, manhattan)
                if _lowest_id_at(here, lowest(here), ids, tile) < _lowest_id_at(there, lowest(here), ids, other):
                    best_tiles[lane] = tile

        store(bests, query * WIDTH, best)
        for lane in range(WIDTH):
            tile, at = best_tiles[lane], np.uint64(query * WIDTH + lane)
            distances = _distances(_load_tile(tiles, tile), query_tiles, query, lane, zero, manhattan)
            nearest[at] = _lowest_id_at(distances, bests[at], ids, tile)


@njit(cache=True)
def _is_usable(points: np.ndarray, length: int) -> bool:
    values, limit, beyond = points[:length].reshape(-1), points.dtype.type(MAX_COORDINATE), 0
    for index in range(len(values)):
        beyond += not abs(values[index]) <= limit
    return beyond == 0 and 0 <= length <= len(points)


@njit(cache=True)
def _unsort(ids: np.ndarray, answered: int, found: Any, distances: np.ndarray, indices: np.ndarray) -> None:
    """A pass of its own, as threads that scattered into one array would fight over its cache lines."""
    for slot in range(answered):
        point = np.uint32(ids[slot])
        distances[point], indices[point] = found[0][slot], found[1][slot]
    distances[answered:], indices[answered:] = 0, -1


@threaded
def _search(clouds: Any, lengths: Any, manhattan: bool, distances: Any, indices: Any) -> bool:
    """Each tuple holds x's array and then y's. A task's side is which of them its queries are."""
    (x, y), (x_lengths, y_lengths), unusable = clouds, lengths, 0
    (x_distances, y_distances), (x_indices, y_indices) = distances, indices
    x_trees, y_trees = allocate_trees(x), allocate_trees(y)
    for task in prange(2 * len(x)):
        cloud, side = divmod(np.int64(task), 2)
        points, length, trees = (y, y_lengths[cloud], y_trees) if side else (x, x_lengths[cloud], x_trees)
        if _is_usable(points[cloud], length):
            build_tree(points[cloud, :length], Trees(*trees), cloud)
        else:
            unusable += 1
    if unusable:
        return False

    x_parts = -(-x_distances.shape[1] // _POINTS_PER_TASK)
    parts = x_parts - (-y_distances.shape[1] // _POINTS_PER_TASK)
    bests = np.empty((len(x), parts * _POINTS_PER_TASK), x.dtype)  # x's answers and then y's, in the trees' order
    nearest = np.empty(bests.shape, np.int32)
    for task in prange(len(x) * parts):
        cloud, part = divmod(np.int64(task), parts)
        skipped = 0 if part < x_parts else x_parts * _POINTS_PER_TASK
        queries, targets, length = (
            (y_trees, x_trees, y_lengths[cloud]) if skipped else (x_trees, y_trees, x_lengths[cloud])
        )
        first = part * _POINTS_PER_TASK - skipped
        span = range(first // WIDTH, -(-min(first + _POINTS_PER_TASK, length) // WIDTH))
        if min(x_lengths[cloud], y_lengths[cloud]):
            found = bests[cloud, skipped:], nearest[cloud, skipped:]
            _search_tiles(Trees(*queries), Trees(*targets), cloud, span, manhattan, found)
    for task in prange(2 * len(x)):
        cloud, side = divmod(np.int64(task), 2)
        skipped, both = side * x_parts * _POINTS_PER_TASK, min(x_lengths[cloud], y_lengths[cloud]) > 0
        found = bests[cloud, skipped:], nearest[cloud, skipped:]
        if not side:
            _unsort(x_trees[1][cloud], both * x_lengths[cloud], found, x_distances[cloud], x_indices[cloud])
        elif parts > x_parts:
            _unsort(y_trees[1][cloud], both * y_lengths[cloud], found, y_distances[cloud], y_indices[cloud])
    return True


def search(clouds: Sequence[Tensor], lengths: Sequence[Tensor], manhattan: bool, results: Sequence[Tensor]) -> bool:
    """Fill in `results`: distance and index from x to y, then from y to x, which may have no columns.

    False means that a point or a length is unusable.
    """
    x, y, x_lengths, y_lengths, *found = (tensor.numpy() for tensor in (*clouds, *lengths, *results))
    small = x.size + y.size < 3 * SERIAL_BELOW // 2
    return _search((x, y), (x_lengths, y_lengths), manhattan, (found[0], found[2]), (found[1], found[3]), serial=small)
