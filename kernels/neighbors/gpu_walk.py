"""The walk that every GPU search shares: a warp of 32 nearby queries goes down the targets' boxes."""

from typing import Any

import triton
import triton.language as tl

from oneview.kernels.neighbors import gpu_tree
from oneview.kernels.neighbors.gpu_tree import FAN, GROUP

OPTIONS = gpu_tree.OPTIONS | {"num_warps": 1}
FARTHEST = tl.constexpr(3e38)  # more than any distance, and less than that to an empty box
NO_ID = tl.constexpr(2**31 - 1)


@triton.jit
def length(x: tl.tensor, y: tl.tensor, z: tl.tensor, MANHATTAN: tl.constexpr) -> tl.tensor:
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
    return length(dx, dy, dz, MANHATTAN)


@triton.jit
def _take_closest(waiting: tl.tensor) -> tl.tuple:
    """Return the child at the least distance, and the distances with that one made infinite."""
    child = tl.min(tl.where(waiting == tl.min(waiting), tl.arange(0, FAN), FAN - 1))
    return child, tl.where(tl.arange(0, FAN) == child, float("inf"), waiting)


@triton.jit
def _any_nearer(distances: tl.tensor, best: tl.tensor) -> tl.tensor:
    return tl.max((distances <= best).to(tl.int32)) > 0


@triton.jit
def padded_count(capacity: int) -> tl.tensor:
    """Return how many points a cloud has in its tree, which is also the stride from a point's x to its y."""
    return tl.cdiv(capacity, GROUP) * GROUP


@triton.jit
def load_queries(queries: tl.tensor, ids: tl.tensor, lengths: tl.tensor, capacity: int) -> tl.tuple:
    """Read this program's tile of queries.

    Returns:
        Its cloud, its points, which of them are not padding, their rows in (B x N) results, and which have such a row.
    """
    tiles = tl.cdiv(capacity, FAN)
    cloud = (tl.program_id(0) // tiles).to(tl.int64)
    rows = tl.program_id(0) % tiles * FAN + tl.arange(0, FAN)
    stride = padded_count(capacity)
    query_ptr = queries + cloud * 3 * stride + rows
    query = tl.load(query_ptr), tl.load(query_ptr + stride), tl.load(query_ptr + 2 * stride)
    valid = (rows < tl.load(lengths + cloud)) & (rows < capacity)
    query_id = tl.where(valid, tl.load(ids + cloud * stride + rows), rows)  # padding keeps its place
    return cloud, query, valid, cloud * capacity + query_id, rows < capacity


@triton.jit
def walk(
    boxes: tl.tuple,
    cloud: tl.tensor,
    capacity: int,
    usable: tl.tensor,
    query: tl.tuple,
    valid: tl.tensor,
    targets: tl.tuple,
    found: tl.tuple,
    SCAN: tl.constexpr,
    MANHATTAN: tl.constexpr,
) -> Any:
    """Go from one cloud's top boxes to their groups, and scan each tile that may improve on some query's best.

    Args:
        boxes: The tile, group and top boxes of the targets' `Trees`, whose clouds have this `capacity`.
        usable: A flag that is 0 for bad input, on which there is no walk: a NaN could lead out of the tree.
        query: The x, y and z of 32 queries, of which the `valid` ones are not padding.
        targets: Whatever `SCAN` needs to read a tile.
        found: Whatever `SCAN` keeps of the answers so far.
        SCAN: Takes (targets, tile, query, best, found, MANHATTAN), and returns the new `best` and `found`. `best` is
            the distance beyond which each query has no use for a target.

    Returns:
        The last `best` and `found`.
    """
    lanes = tl.arange(0, FAN)
    groups = tl.cdiv(capacity, GROUP)
    tiles = groups * FAN
    tops = tl.cdiv(groups, FAN)
    tile_boxes = boxes[0] + cloud * 6 * tiles
    group_boxes = boxes[1] + cloud * 6 * tops * FAN
    top_boxes = boxes[2] + cloud * 6 * tops
    low = tl.min(query[0]), tl.min(query[1]), tl.min(query[2])
    high = tl.max(query[0]), tl.max(query[1]), tl.max(query[2])

    best = tl.where(valid, FARTHEST, -1.0).to(query[0].dtype)  # nothing improves on padding's -1
    bound = tl.max(best)  # the worst query's best distance
    first_top = 0
    while first_top < tops * usable:  # one turn for each million targets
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
                            best, found = SCAN(targets, tile, query, best, found, MANHATTAN)
                            bound = tl.max(best)
        first_top += FAN
    return best, found
