"""The nearest neighbour by comparing every pair, in one launch. On a GPU, small clouds do not repay trees."""

from collections.abc import Sequence

import triton
import triton.language as tl
from torch import Tensor

from oneview.kernels.neighbors import gpu_walk
from oneview.kernels.neighbors.cpu import MAX_COORDINATE
from oneview.kernels.neighbors.gpu_walk import NO_ID, length

OPTIONS = gpu_walk.OPTIONS | {"num_warps": 2}
QUERIES = tl.constexpr(256)  # for each program: four to a thread, which share each load of a target

MOST_PAIRS = 2**30
_MOST_POINTS = 2**15  # in a cloud, as each program goes through all of them in turn
_CHUNK = tl.constexpr(16)
_MAX_COORDINATE = tl.constexpr(MAX_COORDINATE)


def suits(x: Tensor, y: Tensor) -> bool:
    """Say whether clouds (B, N, 3) and (B, M, 3) are small enough for this search."""
    return len(x) * x.shape[1] * y.shape[1] <= MOST_PAIRS and max(x.shape[1], y.shape[1]) <= _MOST_POINTS


@triton.jit
def _is_sound(points: tl.tensor, count: tl.tensor, capacity: int) -> tl.tensor:
    """Say whether a cloud's length fits, and all its coordinates are finite and in range."""
    sound = tl.full((QUERIES,), 1, tl.int32)
    first = 0
    while first < 3 * capacity:
        places = first + tl.arange(0, QUERIES)
        sound &= (tl.abs(tl.load(points + places, places < 3 * capacity, 0.0)) <= _MAX_COORDINATE).to(tl.int32)
        first += QUERIES
    return (tl.min(sound) > 0) & (count >= 0) & (count <= capacity)


@triton.jit
def _distances(query: tl.tuple, target: tl.tensor, MANHATTAN: tl.constexpr) -> tl.tensor:
    return length(query[0] - tl.load(target), query[1] - tl.load(target + 1), query[2] - tl.load(target + 2), MANHATTAN)


@triton.jit
def _answer(block: tl.tensor, source: tl.tuple, other: tl.tuple, MANHATTAN: tl.constexpr) -> tl.tensor:
    """Find the neighbours of a block of one side's points among the `other`'s. Return whether both clouds are sound."""
    queries, query_lengths, capacity, distances, nearest = source
    targets, target_lengths, target_capacity, _distance, _nearest = other
    blocks = tl.cdiv(capacity, QUERIES)
    cloud = (block // blocks).to(tl.int64)
    queries += cloud * capacity * 3
    targets += cloud * target_capacity * 3
    query_count = tl.load(query_lengths + cloud)
    target_count = tl.load(target_lengths + cloud)
    sound = _is_sound(queries, query_count, capacity) & _is_sound(targets, target_count, target_capacity)
    count = tl.where(sound, target_count, 0).to(tl.int32)

    rows = block % blocks * QUERIES + tl.arange(0, QUERIES)
    query_ptr = queries + tl.minimum(rows, capacity - 1) * 3
    query = tl.load(query_ptr), tl.load(query_ptr + 1), tl.load(query_ptr + 2)

    # Keeping only each query's best chunk of targets takes a fifth off the inner loop.
    best = tl.full((QUERIES,), float("inf"), query[0].dtype)
    best_chunk = tl.zeros((QUERIES,), tl.int32)
    chunk = 0
    while chunk + _CHUNK <= count:
        least = best
        for step in tl.static_range(_CHUNK):
            least = tl.minimum(least, _distances(query, targets + chunk * 3 + step * 3, MANHATTAN))
        best_chunk = tl.where(least < best, chunk, best_chunk)
        best = least
        chunk += _CHUNK

    # That chunk is searched again for the index, and then the targets that did not fill a chunk.
    best = tl.full((QUERIES,), float("inf"), query[0].dtype)
    index = tl.full((QUERIES,), NO_ID, tl.int32)
    step = 0
    while step < tl.minimum(chunk, _CHUNK) + count - chunk:
        target = tl.where(step < _CHUNK, best_chunk + step, chunk + step - _CHUNK)
        distance = _distances(query, targets + target * 3, MANHATTAN)
        index = tl.where(distance < best, target, index)
        best = tl.minimum(distance, best)
        step += 1

    found = (rows < query_count) & (count > 0)
    distance = tl.where(found, best, tl.where(sound, 0.0, float("nan")))
    tl.store(distances + cloud * capacity + rows, distance, rows < capacity)
    tl.store(nearest + cloud * capacity + rows, tl.where(found, index, -1), rows < capacity)
    return sound


@triton.jit
def pairs_kernel(
    x: tl.tensor,
    y: tl.tensor,
    x_lengths: tl.tensor,
    y_lengths: tl.tensor,
    x_distance: tl.tensor,
    x_index: tl.tensor,
    y_distance: tl.tensor,
    y_index: tl.tensor,
    usable: tl.tensor,
    x_capacity: int,
    y_capacity: int,
    x_blocks: int,
    MANHATTAN: tl.constexpr,
) -> None:
    """Answer one block of queries. The first `x_blocks` programs go from x to y, and the rest from y to x."""
    x_side = x, x_lengths, x_capacity, x_distance, x_index
    y_side = y, y_lengths, y_capacity, y_distance, y_index
    if tl.program_id(0) < x_blocks:
        sound = _answer(tl.program_id(0), x_side, y_side, MANHATTAN)
    else:
        sound = _answer(tl.program_id(0) - x_blocks, y_side, x_side, MANHATTAN)
    tl.store(usable + tl.program_id(0), sound.to(tl.int64))


def search(clouds: Sequence[Tensor], lengths: Sequence[Tensor], manhattan: bool, results: Sequence[Tensor]) -> Tensor:
    """Do what `gpu.search` does. A bad point makes NaN of the distances of its own pair of clouds only."""
    x, y = clouds
    x_blocks, y_blocks = (len(x) * triton.cdiv(distance.shape[1], QUERIES.value) for distance in results[::2])
    usable = lengths[0].new_empty(x_blocks + y_blocks)
    pairs_kernel[(len(usable),)](
        x, y, *lengths, *results, usable, x.shape[1], y.shape[1], x_blocks, MANHATTAN=manhattan, **OPTIONS
    )
    return usable
