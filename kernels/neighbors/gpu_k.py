"""The k nearest neighbours in Triton. Each query keeps its best so far in any order, and replaces the worst of them."""

from collections.abc import Sequence

import torch
import triton
import triton.language as tl
from torch import Tensor

from oneview.kernels.neighbors import gpu_walk
from oneview.kernels.neighbors.gpu_tree import FAN, build_trees
from oneview.kernels.neighbors.gpu_walk import FARTHEST, NO_ID, length, load_queries, padded_count, walk

OPTIONS = gpu_walk.OPTIONS | {"maxnreg": 128}  # left to itself, the assembler takes fewer registers and spills
_BYTES_PER_THREAD = 64  # of kept distances. More would not fit in the registers


@triton.jit
def _worst(kept: tl.tensor, kept_ids: tl.tensor) -> tl.tuple:
    """Return the distance and index of each query's farthest target in (slots, queries)."""
    distance = tl.max(kept, 0)
    return distance, tl.max(tl.where(kept == distance[None, :], kept_ids, -1), 0)


@triton.jit
def _scan_tile(
    targets: tl.tuple, tile: tl.tensor, query: tl.tuple, best: tl.tensor, found: tl.tuple, MANHATTAN: tl.constexpr
) -> tl.tuple:
    """Offer each point of a tile to each query. `found` is the distances and indices (slots, queries) that are kept."""
    points, ids, stride, count = targets
    kept, kept_ids = found
    best, worst_id = _worst(kept, kept_ids)
    row = tile * FAN
    while row < tl.minimum((tile + 1) * FAN, count):
        dx = query[0] - tl.load(points + row)
        dy = query[1] - tl.load(points + stride + row)
        dz = query[2] - tl.load(points + 2 * stride + row)
        distance = length(dx, dy, dz, MANHATTAN)
        index = tl.load(ids + row)
        wins = (distance < best) | ((distance == best) & (index < worst_id))
        if tl.max(wins.to(tl.int32)) > 0:
            replaced = wins[None, :] & (kept_ids == worst_id[None, :])
            kept = tl.where(replaced, distance[None, :], kept)
            kept_ids = tl.where(replaced, index, kept_ids)
            best, worst_id = _worst(kept, kept_ids)
        row += 1
    return best, (kept, kept_ids)


@triton.jit
def k_nearest_kernel(
    queries: tl.tensor,
    query_ids: tl.tensor,
    targets: tl.tensor,
    target_ids: tl.tensor,
    tile_boxes: tl.tensor,
    group_boxes: tl.tensor,
    top_boxes: tl.tensor,
    query_lengths: tl.tensor,
    target_lengths: tl.tensor,
    distances: tl.tensor,
    nearest: tl.tensor,
    usable: tl.tensor,
    query_capacity: int,
    target_capacity: int,
    k: int,
    SLOTS: tl.constexpr,
    MANHATTAN: tl.constexpr,
) -> None:
    """Answer one tile of queries. `SLOTS` is `k` rounded up to a power of two."""
    cloud, query, valid, rows, _ = load_queries(queries, query_ids, query_lengths, query_capacity)
    stride = padded_count(target_capacity)
    points = targets + cloud * 3 * stride, target_ids + cloud * stride, stride, tl.load(target_lengths + cloud)
    boxes = tile_boxes, group_boxes, top_boxes

    # Each empty slot has an index of its own, by which it is replaced. Spare slots are at -1, and never are.
    slots = tl.arange(0, SLOTS)[:, None]
    kept = tl.where((slots < k) & valid[None, :], FARTHEST, -1.0).to(query[0].dtype)
    found = kept, tl.full((SLOTS, FAN), NO_ID, tl.int32) - slots
    _best, found = walk(
        boxes, cloud, target_capacity, tl.load(usable), query, valid, points, found, _scan_tile, MANHATTAN
    )

    kept, kept_ids = found
    rank = tl.full((), -1, tl.int32) + k
    while rank >= 0:  # the farthest is taken out first
        distance, index = _worst(kept, kept_ids)
        is_found = valid & (index <= NO_ID - SLOTS)
        tl.store(distances + rows * k + rank, distance, is_found)
        tl.store(nearest + rows * k + rank, index, is_found)
        kept = tl.where(kept_ids == index[None, :], -1.0, kept)
        rank -= 1


def search(clouds: Sequence[Tensor], lengths: Sequence[Tensor], manhattan: bool, results: Sequence[Tensor]) -> Tensor:
    """Do what `cpu_k.search` does, but return its flag as a tensor, so that the caller chooses whether to wait."""
    x, y = clouds
    x_lengths, y_lengths = lengths
    batch, capacity, k = results[0].shape
    usable = x_lengths.new_ones(1)
    queries = build_trees(x, x_lengths, usable)
    targets = build_trees(y, y_lengths, usable, keep_copies=True)
    slots = triton.next_power_of_2(k)
    k_nearest_kernel[(batch * triton.cdiv(capacity, FAN.value),)](
        queries.points,
        queries.ids,
        *targets,
        *lengths,
        *results,
        usable,
        capacity,
        y.shape[1],
        k,
        SLOTS=slots,
        MANHATTAN=manhattan,
        **OPTIONS | {"num_warps": triton.cdiv(slots * x.element_size(), _BYTES_PER_THREAD)},
    )
    results[0].masked_fill_(usable == 0, torch.nan)
    return usable
