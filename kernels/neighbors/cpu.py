"""The nearest neighbour in Numba, in one direction or both."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit, prange
from numba.cpython.unsafe.numbers import trailing_zeros
from torch import Tensor

from oneview.kernels.neighbors.tree import Trees, allocate_trees, build_tree, ceil_div
from oneview.kernels.neighbors.walk import load_queries, load_xyz, next_tile, point_distances, start_walk, walkable
from oneview.kernels.support.lanes import WIDTH, bits, load, lowest, minimum, splat, store, where
from oneview.kernels.support.threads import SERIAL_BELOW, inlined, threaded

MAX_COORDINATE = 1e18  # squared distances stay finite in float32

POINTS_PER_TASK = 32 * WIDTH


@inlined
def _lowest_id_at(distances: Any, distance: float, ids: np.ndarray, tile: int) -> int:
    """Return the lowest index among the points of a tile whose `distances` equal `distance`."""
    no_id = splat(np.int32(2**31 - 1))
    return lowest(where(distances == splat(distance), load(ids, tile * WIDTH), no_id))


@njit(cache=True)
def _search_tiles(queries: Trees, targets: Trees, cloud: int, span: range, manhattan: bool, results: Any) -> None:
    """Answer a `span` of one cloud's query tiles, and write their distances and indices to `results` in tree order.

    The walk only tracks each query's best distance and the tile that gave it. Which point of that tile it was is
    worked out once, at the end.
    """
    best_distances, best_ids = results
    query_tiles = queries.tiles[cloud]
    tiles = targets.tiles[cloud]
    ids = targets.ids[cloud]
    tree = walkable(targets, cloud)
    real = tiles.dtype.type
    zero = splat(real(0))
    best_tiles = np.empty(WIDTH, np.int32)

    for query_tile in span:
        tile_of_queries = load_queries(query_tiles, query_tile)
        points = tile_of_queries[0]
        best = splat(np.finfo(tiles.dtype).max)
        position = start_walk(tree, tile_of_queries, manhattan)
        while True:
            tile, position = next_tile(tree, position, tile_of_queries, best, manhattan)
            if tile < 0:
                break

            # Compare each query with each point of the tile.
            found = splat(real(np.inf))
            for slot in range(WIDTH):
                found = minimum(found, point_distances(points, tiles, tile, slot, zero, manhattan))
            store(best_tiles, 0, where(found < best, splat(np.int32(tile)), load(best_tiles, 0)))
            ties = bits(found == best)
            best = minimum(found, best)

            # A tie goes to the tile that has the lowest index at that distance.
            while ties:
                lane = trailing_zeros(ties)
                ties &= ties - 1
                rival = best_tiles[lane]
                to_tile = point_distances(load_xyz(tiles, tile), query_tiles, query_tile, lane, zero, manhattan)
                to_rival = point_distances(load_xyz(tiles, rival), query_tiles, query_tile, lane, zero, manhattan)
                tied = lowest(to_tile)
                if _lowest_id_at(to_tile, tied, ids, tile) < _lowest_id_at(to_rival, tied, ids, rival):
                    best_tiles[lane] = tile

        store(best_distances, query_tile * WIDTH, best)
        for lane in range(WIDTH):
            tile = best_tiles[lane]
            query = np.uint64(query_tile * WIDTH + lane)
            distances = point_distances(load_xyz(tiles, tile), query_tiles, query_tile, lane, zero, manhattan)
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
def build_if_usable(clouds: Any, lengths: Any, trees: Any, task: int, copies: int) -> bool:
    """Build the tree of one cloud, from x for an even `task` and from y for an odd one. Return whether it is usable."""
    cloud, side = divmod(task, 2)
    points = clouds[side][cloud]
    length = lengths[side][cloud]
    if not _is_usable(points, length):
        return False
    build_tree(points[:length], Trees(*trees[side]), cloud, copies)
    return True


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
        unusable += not build_if_usable(clouds, lengths, (x_trees, y_trees), np.int64(task), 1)
    if unusable:
        return False

    # A cloud's row of these arrays holds x's answers and then, from `y_start`, y's. Both are in tree order.
    x_tasks = ceil_div(x_distances.shape[1], POINTS_PER_TASK)
    y_tasks = ceil_div(y_distances.shape[1], POINTS_PER_TASK)
    y_start = x_tasks * POINTS_PER_TASK
    sorted_distances = np.empty((batch, (x_tasks + y_tasks) * POINTS_PER_TASK), x.dtype)
    sorted_indices = np.empty(sorted_distances.shape, np.int32)
    for task in prange(batch * (x_tasks + y_tasks)):
        cloud, chunk = divmod(np.int64(task), x_tasks + y_tasks)
        from_y = chunk >= x_tasks
        queries, targets = (y_trees, x_trees) if from_y else (x_trees, y_trees)
        length = y_lengths[cloud] if from_y else x_lengths[cloud]
        start = y_start if from_y else 0
        first_query = chunk * POINTS_PER_TASK - start
        stop_query = min(first_query + POINTS_PER_TASK, length)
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
