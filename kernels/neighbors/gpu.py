"""Nearest neighbours in Triton: a warp of 32 nearby queries walks the targets' boxes, the closest first."""

from collections.abc import Sequence

import triton
import triton.language as tl
from torch import Tensor

from oneview.kernels.neighbors import gpu_tree
from oneview.kernels.neighbors.gpu_tree import FAN, GROUP, Trees, build_trees

OPTIONS = gpu_tree.OPTIONS | {"num_warps": 1}

_FARTHEST = tl.constexpr(3e38)  # more than any distance, and less than that to an empty box
_NO_ID = tl.constexpr(2**31 - 1)


@triton.jit
def _length(x: tl.tensor, y: tl.tensor, z: tl.tensor, MANHATTAN: tl.constexpr) -> tl.tensor:
    # Boxes and points are measured by the same roundings, so a box is never farther than a point inside it.
    return tl.abs(x) + tl.abs(y) + tl.abs(z) if MANHATTAN else x * x + y * y + z * z


@triton.jit
def _gap(box_ptr: tl.tensor, count: tl.tensor, present: tl.tensor, low: tl.tensor, high: tl.tensor) -> tl.tensor:
    """Measure the space along one axis between a stored box and the interval from `low` to `high`."""
    box_low = tl.load(box_ptr, present, float("inf"))
    minus_box_high = tl.load(box_ptr + 3 * count, present, 0.0)
    return tl.maximum(tl.maximum(box_low - high, low + minus_box_high), 0.0)


@triton.jit
def _box_distance(
    boxes: tl.tensor, count: tl.tensor, node: tl.tensor, low: tl.tuple, high: tl.tuple, MANHATTAN: tl.constexpr
) -> tl.tensor:
    """Measure from 32 of a level's `count` boxes to the box (low, high), or from one of them to 32 such boxes."""
    box_ptr = boxes + node
    present = node < count
    dx = _gap(box_ptr, count, present, low[0], high[0])
    dy = _gap(box_ptr + count, count, present, low[1], high[1])
    dz = _gap(box_ptr + 2 * count, count, present, low[2], high[2])
    return _length(dx, dy, dz, MANHATTAN)


@triton.jit
def _take_closest(waiting: tl.tensor) -> tl.tuple:
    """Return the child at the least distance, and the distances with that one made infinite."""
    child = tl.min(tl.where(waiting == tl.min(waiting), tl.arange(0, FAN), FAN - 1))
    return child, tl.where(tl.arange(0, FAN) == child, float("inf"), waiting)


@triton.jit
def _any_nearer(distances: tl.tensor, best: tl.tensor) -> tl.tensor:
    return tl.max((distances <= best).to(tl.int32)) > 0


@triton.jit
def _scan_tile(
    targets: tl.tensor,
    ids: tl.tensor,
    stride: tl.tensor,
    tile: tl.tensor,
    query: tl.tuple,
    best: tl.tensor,
    index: tl.tensor,
    MANHATTAN: tl.constexpr,
) -> tl.tuple:
    """Compare each query with each point of a tile, and return the updated `best` and `index`."""
    for half in tl.static_range(2):  # a whole tile needs too many registers
        rows = ((2 * tile + half) * (FAN // 2) + tl.arange(0, FAN // 2))[:, None]
        dx = query[0][None, :] - tl.load(targets + rows)  # (targets, queries)
        dy = query[1][None, :] - tl.load(targets + stride + rows)
        dz = query[2][None, :] - tl.load(targets + 2 * stride + rows)
        distances = _length(dx, dy, dz, MANHATTAN)
        least = tl.min(distances, 0)
        lowest_id = tl.min(tl.where(distances == least[None, :], tl.load(ids + rows), _NO_ID), 0)
        wins = (least < best) | ((least == best) & (lowest_id < index))
        best = tl.where(wins, least, best)
        index = tl.where(wins, lowest_id, index)
    return best, index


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
    """Answer one tile of queries, by walking down from the targets' top boxes to their groups and their tiles."""
    query_tiles = tl.cdiv(query_capacity, FAN)
    lanes = tl.arange(0, FAN)
    cloud = (tl.program_id(0) // query_tiles).to(tl.int64)
    rows = tl.program_id(0) % query_tiles * FAN + lanes
    query_stride = tl.cdiv(query_capacity, GROUP) * GROUP  # from a point's x to its y
    groups = tl.cdiv(target_capacity, GROUP)
    stride = groups * GROUP
    tiles = groups * FAN
    tops = tl.cdiv(groups, FAN)

    query_ptr = queries + cloud * 3 * query_stride + rows
    valid = (rows < tl.load(query_lengths + cloud)) & (rows < query_capacity)
    query = tl.load(query_ptr), tl.load(query_ptr + query_stride), tl.load(query_ptr + 2 * query_stride)
    low = tl.min(query[0]), tl.min(query[1]), tl.min(query[2])
    high = tl.max(query[0]), tl.max(query[1]), tl.max(query[2])
    targets += cloud * 3 * stride
    target_ids += cloud * stride
    tile_boxes += cloud * 6 * tiles
    group_boxes += cloud * 6 * tops * FAN
    top_boxes += cloud * 6 * tops

    best = tl.where(valid, _FARTHEST, -1.0).to(query[0].dtype)  # nothing improves on padding's -1
    index = tl.full((FAN,), -1, tl.int32)
    bound = tl.max(best)  # the worst query's best distance
    first_top = 0
    # This loop turns once for each million targets, and not at all on bad input: a NaN could walk out of the tree.
    while first_top < tops * tl.load(usable):
        top_gaps = _box_distance(top_boxes, tops, first_top + lanes, low, high, MANHATTAN)
        while tl.min(top_gaps) <= bound:
            top, top_gaps = _take_closest(top_gaps)
            first_group = (first_top + top) * FAN
            group_gaps = _box_distance(group_boxes, tops * FAN, first_group + lanes, low, high, MANHATTAN)
            while tl.min(group_gaps) <= bound:
                group, group_gaps = _take_closest(group_gaps)
                group += first_group
                if _any_nearer(_box_distance(group_boxes, tops * FAN, group, query, query, MANHATTAN), best):
                    tile_gaps = _box_distance(tile_boxes, tiles, group * FAN + lanes, low, high, MANHATTAN)
                    while tl.min(tile_gaps) <= bound:
                        tile, tile_gaps = _take_closest(tile_gaps)
                        tile += group * FAN
                        if _any_nearer(_box_distance(tile_boxes, tiles, tile, query, query, MANHATTAN), best):
                            best, index = _scan_tile(targets, target_ids, stride, tile, query, best, index, MANHATTAN)
                            bound = tl.max(best)
                            if COUNT_SCANS:
                                tl.atomic_add(scans, 1)
        first_top += FAN

    query_id = tl.where(valid, tl.load(query_ids + cloud * query_stride + rows), rows)  # padding keeps its place
    tl.store(distances + cloud * query_capacity + query_id, tl.where(index >= 0, best, 0.0), rows < query_capacity)
    tl.store(nearest + cloud * query_capacity + query_id, index, rows < query_capacity)


def search(
    clouds: Sequence[Tensor],
    lengths: Sequence[Tensor],
    manhattan: bool,
    results: Sequence[Tensor],
    scans: Tensor | None = None,
) -> Tensor:
    """Do what `cpu.search` does, but return its flag as a tensor, so that the caller chooses whether to wait for it.

    If `scans` (1,) is given, it counts how often 32 queries are compared with 32 targets, for benchmarks.
    """
    x, y = clouds
    x_lengths, y_lengths = lengths
    x_distance, x_index, y_distance, y_index = results
    usable = x_lengths.new_ones(1)
    x_trees = build_trees(x, x_lengths, usable)
    y_trees = build_trees(y, y_lengths, usable)

    def launch(
        queries: Trees, query_lengths: Tensor, targets: Trees, target_capacity: int, distance: Tensor, index: Tensor
    ) -> None:
        batch, query_capacity = distance.shape
        nearest_kernel[(batch * triton.cdiv(query_capacity, FAN.value),)](
            queries.points,
            queries.ids,
            *targets,
            query_lengths,
            distance,
            index,
            usable,
            usable if scans is None else scans,  # any pointer will do when nothing is counted
            query_capacity,
            target_capacity,
            MANHATTAN=manhattan,
            COUNT_SCANS=scans is not None,
            **OPTIONS,
        )

    launch(x_trees, x_lengths, y_trees, y.shape[1], x_distance, x_index)
    if y_distance.numel():
        launch(y_trees, y_lengths, x_trees, x.shape[1], y_distance, y_index)
    return usable
