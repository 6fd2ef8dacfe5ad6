"""Nearest neighbours in Triton: a warp of 32 nearby queries walks the targets' boxes, the closest first."""

from collections.abc import Sequence

import triton
import triton.language as tl
from torch import Tensor

from oneview.kernels.neighbors import gpu_tree
from oneview.kernels.neighbors.gpu_tree import FAN, GROUP, build_trees

OPTIONS = gpu_tree.OPTIONS | {"num_warps": 1}

_FARTHEST = tl.constexpr(3e38)  # more than any distance, and less than that to an empty box


@triton.jit
def _length(x: tl.tensor, y: tl.tensor, z: tl.tensor, MANHATTAN: tl.constexpr) -> tl.tensor:
    # Boxes and points are measured by the same roundings, so a box is never farther than a point inside it.
    return tl.abs(x) + tl.abs(y) + tl.abs(z) if MANHATTAN else x * x + y * y + z * z


@triton.jit
def _gap(box: tl.tensor, count: tl.tensor, present: tl.tensor, low: tl.tensor, high: tl.tensor) -> tl.tensor:
    below, above = tl.load(box, present, float("inf")) - high, low + tl.load(box + 3 * count, present, 0.0)
    return tl.maximum(tl.maximum(below, above), 0.0)


@triton.jit
def _box_distance(
    boxes: tl.tensor, count: tl.tensor, node: tl.tensor, low: tl.tuple, high: tl.tuple, MANHATTAN: tl.constexpr
) -> tl.tensor:
    """Between a level's boxes and others: from 32 of them to one, or from one to 32."""
    box, present = boxes + node, node < count
    x, y = _gap(box, count, present, low[0], high[0]), _gap(box + count, count, present, low[1], high[1])
    return _length(x, y, _gap(box + 2 * count, count, present, low[2], high[2]), MANHATTAN)


@triton.jit
def _take_closest(waiting: tl.tensor) -> tl.tuple:
    child = tl.min(tl.where(waiting == tl.min(waiting), tl.arange(0, FAN), FAN - 1))
    return child, tl.where(tl.arange(0, FAN) == child, float("inf"), waiting)


@triton.jit
def _any_nearer(distances: tl.tensor, best: tl.tensor) -> tl.tensor:
    return tl.max((distances <= best).to(tl.int32)) > 0


@triton.jit
def nearest_kernel(
    queries: tl.tensor,
    query_ids: tl.tensor,
    targets: tl.tensor,
    target_ids: tl.tensor,
    tile_boxes: tl.tensor,
    group_boxes: tl.tensor,
    top_boxes: tl.tensor,
    query_lengths: tl.tensor,
    distances: tl.tensor,
    nearest: tl.tensor,
    usable: tl.tensor,
    scans: tl.tensor,
    query_capacity: int,
    target_capacity: int,
    MANHATTAN: tl.constexpr,
    COUNT_SCANS: tl.constexpr,
) -> None:
    blocks, lanes = tl.cdiv(query_capacity, FAN), tl.arange(0, FAN)
    cloud, rows = (tl.program_id(0) // blocks).to(tl.int64), tl.program_id(0) % blocks * FAN + lanes
    query_size, groups = tl.cdiv(query_capacity, GROUP) * GROUP, tl.cdiv(target_capacity, GROUP)
    size, tiles, tops = groups * GROUP, groups * FAN, tl.cdiv(groups, FAN)
    at = queries + cloud * 3 * query_size + rows
    valid = (rows < tl.load(query_lengths + cloud)) & (rows < query_capacity)
    own = tl.load(at), tl.load(at + query_size), tl.load(at + 2 * query_size)
    low, high = (tl.min(own[0]), tl.min(own[1]), tl.min(own[2])), (tl.max(own[0]), tl.max(own[1]), tl.max(own[2]))
    targets, target_ids = targets + cloud * 3 * size, target_ids + cloud * size
    tile_boxes, group_boxes = tile_boxes + cloud * 6 * tiles, group_boxes + cloud * 6 * tops * FAN
    top_boxes += cloud * 6 * tops

    best, index = tl.where(valid, _FARTHEST, -1.0).to(own[0].dtype), tl.full((FAN,), -1, tl.int32)
    reach, first_top = tl.max(best), 0  # the worst query's best distance
    while first_top < tops * tl.load(usable):  # once for each million targets. A NaN could walk out of the tree
        top_gaps = _box_distance(top_boxes, tops, first_top + lanes, low, high, MANHATTAN)
        while tl.min(top_gaps) <= reach:
            top, top_gaps = _take_closest(top_gaps)
            first_group = (first_top + top) * FAN
            group_gaps = _box_distance(group_boxes, tops * FAN, first_group + lanes, low, high, MANHATTAN)
            while tl.min(group_gaps) <= reach:
                group, group_gaps = _take_closest(group_gaps)
                group += first_group
                if _any_nearer(_box_distance(group_boxes, tops * FAN, group, own, own, MANHATTAN), best):
                    tile_gaps = _box_distance(tile_boxes, tiles, group * FAN + lanes, low, high, MANHATTAN)
                    while tl.min(tile_gaps) <= reach:
                        tile, tile_gaps = _take_closest(tile_gaps)
                        tile += group * FAN
                        if _any_nearer(_box_distance(tile_boxes, tiles, tile, own, own, MANHATTAN), best):
                            for half in tl.static_range(2):  # a whole tile needs too many registers
                                best, index = _scan(
                                    targets, target_ids, size, 2 * tile + half, own, best, index, MANHATTAN
                                )
                            reach = tl.max(best)
                            if COUNT_SCANS:
                                tl.atomic_add(scans, 1)
        first_top += FAN
    own_rows = tl.where(valid, tl.load(query_ids + cloud * query_size + rows), rows)  # padding keeps its place
    tl.store(distances + cloud * query_capacity + own_rows, tl.where(index >= 0, best, 0.0), rows < query_capacity)
    tl.store(nearest + cloud * query_capacity + own_rows, index, rows < query_capacity)


@triton.jit
def _scan(
    targets: tl.tensor,
    ids: tl.tensor,
    size: tl.tensor,
    half: tl.tensor,
    own: tl.tuple,
    best: tl.tensor,
    index: tl.tensor,
    MANHATTAN: tl.constexpr,
) -> tl.tuple:
    """Compares each query with each point of half a tile."""
    rows = (half * (FAN // 2) + tl.arange(0, FAN // 2))[:, None]
    x, y = own[0][None, :] - tl.load(targets + rows), own[1][None, :] - tl.load(targets + size + rows)
    lengths = _length(x, y, own[2][None, :] - tl.load(targets + 2 * size + rows), MANHATTAN)
    least = tl.min(lengths, 0)
    first = tl.min(tl.where(lengths == least[None, :], tl.load(ids + rows), 2**31 - 1), 0)
    wins = (least < best) | ((least == best) & (first < index))
    return tl.where(wins, least, best), tl.where(wins, first, index)


def search(
    clouds: Sequence[Tensor],
    lengths: Sequence[Tensor],
    manhattan: bool,
    results: Sequence[Tensor],
    scans: Tensor | None = None,
) -> Tensor:
    """As `cpu.search`. `scans` counts how often 32 queries are compared with 32 targets, for benchmarks."""
    usable = lengths[0].new_ones(1)
    trees = [build_trees(*own, usable) for own in zip(clouds, lengths, strict=True)]
    for own, other in ((0, 1), (1, 0)):
        if (found := results[2 * own : 2 * own + 2])[0].numel():
            (batch, capacity), counter = found[0].shape, usable if scans is None else scans
            tensors = *trees[own][:2], *trees[other], lengths[own], *found, usable, counter
            nearest_kernel[(batch * triton.cdiv(capacity, FAN.value),)](
                *tensors, capacity, clouds[other].shape[1], manhattan, scans is not None, **OPTIONS
            )
    return usable
