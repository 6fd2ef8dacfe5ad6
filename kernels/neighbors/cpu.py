"""Nearest neighbours in Numba: 16 nearby queries walk the targets' box tree together, one in each vector lane.

In the inner loops, indices are cast to unsigned integers, for which Numba leaves out its test for negative ones.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit, prange
from numba.cpython.unsafe.numbers import trailing_zeros
from torch import Tensor

from oneview.kernels.neighbors.tree import Trees, allocate_trees, build_tree, ceil_div
from oneview.kernels.support.lanes import WIDTH, bits, highest, load, lowest, maximum, minimum, splat, store, where
from oneview.kernels.support.threads import SERIAL_BELOW, inlined, threaded

MAX_COORDINATE = 1e18  # squared distances stay finite in float32

_POINTS_PER_TASK = 32 * WIDTH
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
def _box_distances(low: Any, high: Any, other_low: Any, other_high: Any, zero: Any, manhattan: bool) -> Any:
    """Measure between two boxes in each lane. Each corner is a tuple of x, y and z lanes."""
    dx = _gap(low[0], high[0], other_low[0], other_high[0], zero)
    dy = _gap(low[1], high[1], other_low[1], other_high[1], zero)
    dz = _gap(low[2], high[2], other_low[2], other_high[2], zero)
    return _length(dx, dy, dz, zero, manhattan)


@inlined
def _load_xyz(array: np.ndarray, row: int) -> tuple[Any, Any, Any]:
    """Read a row of an array that is laid out as (rows, xyz, 16): a tile, or one corner of a node's 16 boxes."""
    return load(array, row * 3 * WIDTH), load(array, (row * 3 + 1) * WIDTH), load(array, (row * 3 + 2) * WIDTH)


@inlined
def _child_box(boxes: np.ndarray, node: int, child: int) -> tuple[Any, Any]:
    """Return one child's low and high corners, in every lane."""
    row = np.uint32(node)
    low = splat(boxes[row, 0, child]), splat(boxes[row, 1, child]), splat(boxes[row, 2, child])
    high = splat(boxes[row, 3, child]), splat(boxes[row, 4, child]), splat(boxes[row, 5, child])
    return low, high


@inlined
def _point_distances(points: Any, tiles: np.ndarray, tile: int, slot: int, zero: Any, manhattan: bool) -> Any:
    """Measure from the 16 `points` to the point in one slot of a tile."""
    row = np.uint64(tile)
    dx = points[0] - splat(tiles[row, 0, slot])
    dy = points[1] - splat(tiles[row, 1, slot])
    dz = points[2] - splat(tiles[row, 2, slot])
    return _length(dx, dy, dz, zero, manhattan)


@inlined
def _lowest_id_at(distances: Any, distance: float, ids: np.ndarray, tile: int) -> int:
    """Return the lowest index among the points of a tile whose `distances` equal `distance`."""
    no_id = splat(np.int32(2**31 - 1))
    return lowest(where(distances == splat(distance), load(ids, tile * WIDTH), no_id))


@njit(cache=True)
def _search_tiles(queries: Trees, targets: Trees, cloud: int, span: range, manhattan: bool, results: Any) -> None:
    """Answer a `span` of one cloud's query tiles, and write their distances and indices to `results` in tree order.

    The walk is depth first, and takes a node's closest child first. It only tracks each query's best distance and
    the tile that gave it. Which point of that tile it was is worked out once, at the end.
    """
    best_distances, best_ids = results
    query_tiles = queries.tiles[cloud]
    tiles = targets.tiles[cloud]
    ids = targets.ids[cloud]
    boxes = targets.boxes[cloud]
    level_starts = targets.level_starts
    top_level = len(level_starts) - 2

    real = tiles.dtype.type
    zero = splat(real(0))
    infinity = splat(real(np.inf))
    lane_numbers = load(np.arange(WIDTH).astype(np.int32), 0)
    waiting = np.empty((top_level + 1, WIDTH), tiles.dtype)  # each level's distances to children; infinite once visited
    best_tiles = np.empty(WIDTH, np.int32)

    for query_tile in span:
        points = _load_xyz(query_tiles, query_tile)
        x, y, z = points
        query_low = splat(lowest(x)), splat(lowest(y)), splat(lowest(z))
        query_high = splat(highest(x)), splat(highest(y)), splat(highest(z))
        bound = np.finfo(tiles.dtype).max  # the worst lane's best distance
        best = splat(bound)
        level = top_level
        node = 0  # counted within its level
        entering = True
        unsorted = 0  # a bit for each tile of this node that is still to be taken, in any order
        scans = 0
        while level <= top_level:
            row = level_starts[level] + node
            if entering:
                low, high = _load_xyz(boxes, 2 * row), _load_xyz(boxes, 2 * row + 1)
                store(waiting, level * WIDTH, _box_distances(low, high, query_low, query_high, zero, manhattan))
                entering = False

            # Choose the next child, or go back up.
            distances = load(waiting, level * WIDTH)
            if unsorted:
                child = np.uint32(trailing_zeros(unsorted))
                unsorted &= unsorted - 1
                if not unsorted:
                    store(waiting, 0, infinity)
            else:
                closest = lowest(distances)
                if closest > bound:
                    level += 1
                    node >>= 4  # a parent has 16 children
                    continue
                if level == 0 and scans >= _SORTED_SCANS:
                    unsorted = bits(distances <= splat(bound))
                    continue
                child = np.uint32(trailing_zeros(bits(distances == splat(closest))))
                store(waiting, level * WIDTH, where(lane_numbers == splat(np.int32(child)), infinity, distances))

            # Skip the child unless it may improve on some query's best, and go down if it is not a tile.
            low, high = _child_box(boxes, row, child)
            if not bits(_box_distances(low, high, points, points, zero, manhattan) <= best):
                continue
            tile = node * WIDTH + np.int64(child)
            if level > 0:
                level -= 1
                node = int(tile)
                entering = True
                continue

            # Compare each query with each point of the tile.
            found = infinity
            for slot in range(WIDTH):
                found = minimum(found, _point_distances(points, tiles, tile, slot, zero, manhattan))
            store(best_tiles, 0, where(found < best, splat(np.int32(tile)), load(best_tiles, 0)))
            ties = bits(found == best)
            best = minimum(found, best)
            bound = highest(best)
            scans += 1

            # A tie goes to the tile that has the lowest index at that distance.
            while ties:
                lane = trailing_zeros(ties)
                ties &= ties - 1
                rival = best_tiles[lane]
                to_tile = _point_distances(_load_xyz(tiles, tile), query_tiles, query_tile, lane, zero, manhattan)
                to_rival = _point_distances(_load_xyz(tiles, rival), query_tiles, query_tile, lane, zero, manhattan)
                tied = lowest(to_tile)
                if _lowest_id_at(to_tile, tied, ids, tile) < _lowest_id_at(to_rival, tied, ids, rival):
                    best_tiles[lane] = tile

        store(best_distances, query_tile * WIDTH, best)
        for lane in range(WIDTH):
            tile = best_tiles[lane]
            query = np.uint64(query_tile * WIDTH + lane)
            distances = _point_distances(_load_xyz(tiles, tile), query_tiles, query_tile, lane, zero, manhattan)
            best_ids[query] = _lowest_id_at(distances, best_distances[query], ids, tile)


@njit(cache=True)
def _is_usable(points: np.ndarray, length: int) -> bool:
    values = points[:length].reshape(-1)
    limit = points.dtype.type(MAX_COORDINATE)
    bad_values = 0  # counted, because a loop with an early exit is not vectorised
    for index in range(len(values)):
        bad_values += not abs(values[index]) <= limit
    return bad_values == 0 and 0 <= length <= len(points)


@njit(cache=True)
def _unsort(ids: np.ndarray, answered: int, found: Any, distances: np.ndarray, indices: np.ndarray) -> None:
    """Copy the first `answered` results from tree order to the cloud's order, and mark the rest as unanswered.

    This is a separate pass, because threads that scattered into one array would fight over its cache lines.
    """
    sorted_distances, sorted_indices = found
    for slot in range(answered):
        point = np.uint32(ids[slot])
        distances[point] = sorted_distances[slot]
        indices[point] = sorted_indices[slot]
    distances[answered:] = 0
    indices[answered:] = -1


@threaded
def _search(clouds: Any, lengths: Any, manhattan: bool, results: Any) -> bool:
    """Build the trees, search them and unsort the answers, each in parallel. The arguments are `search`'s."""
    x, y = clouds
    x_lengths, y_lengths = lengths
    x_distances, x_indices, y_distances, y_indices = results
    batch = len(x)

    x_trees = allocate_trees(x)
    y_trees = allocate_trees(y)
    unusable = 0
    for task in prange(2 * batch):
        cloud, is_y = divmod(np.int64(task), 2)
        points = y[cloud] if is_y else x[cloud]
        length = y_lengths[cloud] if is_y else x_lengths[cloud]
        trees = y_trees if is_y else x_trees
        if _is_usable(points, length):
            build_tree(points[:length], Trees(*trees), cloud)
        else:
            unusable += 1
    if unusable:
        return False

    # A cloud's row of these arrays holds x's answers and then, from `y_start`, y's. Both are in tree order.
    x_tasks = ceil_div(x_distances.shape[1], _POINTS_PER_TASK)
    y_tasks = ceil_div(y_distances.shape[1], _POINTS_PER_TASK)
    y_start = x_tasks * _POINTS_PER_TASK
    sorted_distances = np.empty((batch, (x_tasks + y_tasks) * _POINTS_PER_TASK), x.dtype)
    sorted_indices = np.empty(sorted_distances.shape, np.int32)
    for task in prange(batch * (x_tasks + y_tasks)):
        cloud, chunk = divmod(np.int64(task), x_tasks + y_tasks)
        from_y = chunk >= x_tasks
        queries, targets = (y_trees, x_trees) if from_y else (x_trees, y_trees)
        length = y_lengths[cloud] if from_y else x_lengths[cloud]
        start = y_start if from_y else 0
        first_query = chunk * _POINTS_PER_TASK - start
        stop_query = min(first_query + _POINTS_PER_TASK, length)
        if min(x_lengths[cloud], y_lengths[cloud]) > 0:
            span = range(first_query // WIDTH, ceil_div(stop_query, WIDTH))
            found = sorted_distances[cloud, start:], sorted_indices[cloud, start:]
            _search_tiles(Trees(*queries), Trees(*targets), cloud, span, manhattan, found)

    for task in prange(2 * batch):
        cloud, is_y = divmod(np.int64(task), 2)
        start = y_start if is_y else 0
        found = sorted_distances[cloud, start:], sorted_indices[cloud, start:]
        if not is_y:
            answered = x_lengths[cloud] if y_lengths[cloud] > 0 else 0
            _unsort(Trees(*x_trees).ids[cloud], answered, found, x_distances[cloud], x_indices[cloud])
        elif y_tasks > 0:
            answered = y_lengths[cloud] if x_lengths[cloud] > 0 else 0
            _unsort(Trees(*y_trees).ids[cloud], answered, found, y_distances[cloud], y_indices[cloud])
    return True


def search(clouds: Sequence[Tensor], lengths: Sequence[Tensor], manhattan: bool, results: Sequence[Tensor]) -> bool:
    """Find each point's nearest neighbour in the other cloud. All tensors must be contiguous.

    Args:
        clouds: x (B, N, 3) and y (B, M, 3).
        lengths: Their lengths, (B,) each.
        manhattan: Whether to use the Manhattan distance in place of the squared one.
        results: The tensors to fill: distance and index (B, N) from x to y, then (B, M) from y to x. If the last two
            have no columns, that direction is skipped.

    Returns:
        Whether every point and length was usable. If not, the results are arbitrary.
    """
    x, y, x_lengths, y_lengths, *outputs = [tensor.numpy() for tensor in (*clouds, *lengths, *results)]
    points = (x.size + y.size) // 3
    return _search((x, y), (x_lengths, y_lengths), manhattan, tuple(outputs), serial=points < SERIAL_BELOW // 2)
