"""The k nearest neighbours in Numba. Each lane keeps its query's best so far, sorted."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit, prange
from torch import Tensor

from oneview.kernels.neighbors.cpu import POINTS_PER_TASK, build_if_usable
from oneview.kernels.neighbors.tree import Trees, allocate_trees, ceil_div
from oneview.kernels.neighbors.walk import load_queries, next_tile, point_distances, start_walk, walkable
from oneview.kernels.support.lanes import WIDTH, bits, load, splat, store, where
from oneview.kernels.support.threads import SERIAL_BELOW, inlined, threaded


@inlined
def _comes_before(distance: Any, index: Any, other_distance: Any, other_index: Any) -> Any:
    return where(distance == other_distance, index < other_index, distance < other_distance)


@inlined
def _insert(distance: Any, index: Any, best: np.ndarray, best_ids: np.ndarray) -> None:
    """Put a target into the sorted (k, 16) lists, from their far end, in each lane where it is among the k nearest."""
    rank = len(best) - 1
    kept = load(best, rank * WIDTH)
    kept_id = load(best_ids, rank * WIDTH)
    passes = _comes_before(distance, index, kept, kept_id)
    while bits(passes):
        # Where it passes this rank, the rank takes the target itself, or its neighbour if the target passes that too.
        nearer = splat(best.dtype.type(-1)) if rank == 0 else load(best, (rank - 1) * WIDTH)
        nearer_id = load(best_ids, max(rank - 1, 0) * WIDTH)
        passes_nearer = _comes_before(distance, index, nearer, nearer_id)
        store(best, rank * WIDTH, where(passes_nearer, nearer, where(passes, distance, kept)))
        store(best_ids, rank * WIDTH, where(passes_nearer, nearer_id, where(passes, index, kept_id)))
        rank -= 1
        kept, kept_id, passes = nearer, nearer_id, passes_nearer


@njit(cache=True)
def _search_tiles(
    queries: Trees, targets: Trees, cloud: int, span: range, counts: Any, manhattan: bool, results: Any
) -> None:
    """Answer a `span` of one cloud's query tiles. `counts` are the numbers of its queries and of its targets."""
    query_count, target_count = counts
    distances, indices = results
    tiles = targets.tiles[cloud]
    ids = targets.ids[cloud]
    query_ids = queries.ids[cloud]
    tree = walkable(targets, cloud)
    zero = splat(tiles.dtype.type(0))
    k = min(distances.shape[1], target_count)
    best = np.empty((k, WIDTH), tiles.dtype)
    best_ids = np.zeros((k, WIDTH), np.int32)

    for query_tile in span:
        tile_of_queries = load_queries(queries.tiles[cloud], query_tile)
        best[:] = np.finfo(tiles.dtype).max
        position = start_walk(tree, tile_of_queries, manhattan)
        while True:
            tile, position = next_tile(tree, position, tile_of_queries, load(best, (k - 1) * WIDTH), manhattan)
            if tile < 0:
                break
            for slot in range(min(WIDTH, target_count - tile * WIDTH)):
                distance = point_distances(tile_of_queries[0], tiles, tile, slot, zero, manhattan)
                _insert(distance, splat(ids[np.uint64(tile * WIDTH + slot)]), best, best_ids)

        for lane in range(min(WIDTH, query_count - query_tile * WIDTH)):
            query = np.uint32(query_ids[query_tile * WIDTH + lane])
            for rank in range(k):
                distances[query, rank] = best[rank, lane]
                indices[query, rank] = best_ids[rank, lane]


@threaded
def _search(clouds: Any, lengths: Any, manhattan: bool, results: Any) -> bool:
    x, y = clouds
    x_lengths, y_lengths = lengths
    distances, indices = results
    batch, capacity, k = distances.shape

    x_trees = allocate_trees(x)
    y_trees = allocate_trees(y)
    unusable = 0
    for task in prange(2 * batch):
        unusable += not build_if_usable(clouds, lengths, (x_trees, y_trees), np.int64(task), k)
    if unusable:
        return False

    chunks = ceil_div(capacity, POINTS_PER_TASK)
    for task in prange(batch * chunks):
        cloud, chunk = divmod(np.int64(task), chunks)
        counts = x_lengths[cloud], y_lengths[cloud]
        stop_query = min((chunk + 1) * POINTS_PER_TASK, counts[0])
        span = range(chunk * POINTS_PER_TASK // WIDTH, ceil_div(stop_query, WIDTH))
        if counts[1] > 0:
            found = distances[cloud], indices[cloud]
            _search_tiles(Trees(*x_trees), Trees(*y_trees), cloud, span, counts, manhattan, found)
    return True


def search(clouds: Sequence[Tensor], lengths: Sequence[Tensor], manhattan: bool, results: Sequence[Tensor]) -> bool:
    """Find the k nearest points of y to each point of x. All tensors must be contiguous.

    Args:
        clouds: x (B, N, 3) and y (B, M, 3).
        lengths: Their lengths, (B,) each.
        manhattan: Whether to use the Manhattan distance in place of the squared one.
        results: The distance and index (B, N, k) to fill, nearest first. What has no answer is left as it is.

    Returns:
        Whether every point and length was usable. If not, the results are arbitrary.
    """
    x, y, x_lengths, y_lengths, *outputs = [tensor.numpy() for tensor in (*clouds, *lengths, *results)]
    points = (x.size + y.size) // 3
    return _search((x, y), (x_lengths, y_lengths), manhattan, tuple(outputs), serial=points < SERIAL_BELOW // 4)
