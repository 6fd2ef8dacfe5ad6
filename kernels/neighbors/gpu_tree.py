"""The GPU's search structure: points sorted along a Hilbert curve, cut into tiles of 32, under two levels of boxes.

A cloud's `capacity` is its padded size. A group is 32 tiles, and a top box holds 32 groups.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from oneview.kernels.neighbors.cpu import MAX_COORDINATE

# Without fused multiply-add, distances round as they do on the CPU and the two agree on every index.
OPTIONS = {"num_warps": 4, "enable_fp_fusion": False}
FAN = tl.constexpr(32)  # points in a tile, and children of a node
GROUP = tl.constexpr(32 * 32)  # points under a node of the lowest level

_MAX_COORDINATE = tl.constexpr(MAX_COORDINATE)
_CELLS = tl.constexpr(2**20)  # along each axis: enough to sort a cluster inside the box of far outliers
_PADDING_KEY = tl.constexpr(1 << 62)  # sorts after every cell


class Trees(NamedTuple):
    """One tree for each cloud. A cloud is filled up to whole groups, with copies of its last point in no box."""

    points: Tensor  # (B, xyz, groups x 1024), in curve order
    ids: Tensor  # (B, groups x 1024), each one's index in its cloud
    # (B, 6, boxes): low xyz and then minus high xyz, so that one minimum merges them. An empty box is all infinite.
    tile_boxes: Tensor
    group_boxes: Tensor
    top_boxes: Tensor


@triton.jit
def _hilbert_step(x: tl.tensor, axis: tl.tensor, bit: tl.tensor) -> tl.tuple:
    """Take one step of Skilling's transform, which inverts x's lower bits or exchanges them with this axis's."""
    lower_bits = bit - 1
    invert = (axis & bit) != 0
    exchange = tl.where(invert, 0, (x ^ axis) & lower_bits)
    return x ^ tl.where(invert, lower_bits, exchange), axis ^ exchange


@triton.jit
def _cell(coordinate_ptr: tl.tensor, low_ptr: tl.tensor, extent: tl.tensor, valid: tl.tensor) -> tl.tensor:
    offset = tl.where(valid, tl.load(coordinate_ptr, valid, 0.0) - tl.load(low_ptr), 0.0)
    return (offset / extent * (_CELLS - 2)).to(tl.int32)


@triton.jit
def keys_kernel(
    points: tl.tensor,
    lengths: tl.tensor,
    lows: tl.tensor,
    highs: tl.tensor,
    keys: tl.tensor,
    usable: tl.tensor,
    capacity: int,
) -> None:
    """Write the rank on the curve of each point of one group, and clear `usable` if a point or the length is bad."""
    groups = tl.cdiv(capacity, GROUP)
    cloud = (tl.program_id(0) // groups).to(tl.int64)
    rows = tl.program_id(0) % groups * GROUP + tl.arange(0, GROUP)
    length = tl.load(lengths + cloud)
    valid = (rows < length) & (rows < capacity)
    point_ptr = points + (cloud * capacity + rows) * 3

    for_each_row = length + tl.zeros_like(rows)  # the interpreter cannot broadcast the result of a comparison
    in_range = (for_each_row >= 0) & (for_each_row <= capacity)
    for axis in tl.static_range(3):
        in_range &= tl.abs(tl.load(point_ptr + axis, valid, 0.0)) <= _MAX_COORDINATE
    tl.store(usable + tl.zeros_like(rows), 0, ~in_range)
    valid &= in_range

    low_ptr = lows + cloud * 3
    axes = tl.arange(0, 4)  # a block's size must be a power of two
    extent = tl.max(tl.load(highs + cloud * 3 + axes, axes < 3, 1e-30) - tl.load(low_ptr + axes, axes < 3, 0.0))
    x = _cell(point_ptr, low_ptr, extent, valid)
    y = _cell(point_ptr + 1, low_ptr + 1, extent, valid)
    z = _cell(point_ptr + 2, low_ptr + 2, extent, valid)

    key = tl.zeros((GROUP,), tl.int64)
    bit = tl.full((), _CELLS // 2, tl.int32)
    while bit > 0:
        for axis in tl.static_range(3):  # each new bit of the key is the parity of the coordinates' bits so far
            is_set = (((x, y, z)[axis] & bit) != 0).to(tl.int64)
            key = (key << 1) | ((key & 1) ^ is_set)
        x, _ = _hilbert_step(x, x, bit)
        x, y = _hilbert_step(x, y, bit)
        x, z = _hilbert_step(x, z, bit)
        bit >>= 1
    tl.store(keys + cloud * capacity + rows, tl.where(valid, key, _PADDING_KEY), rows < capacity)


@triton.jit
def tiles_kernel(
    points: tl.tensor,
    lengths: tl.tensor,
    order: tl.tensor,
    sorted_points: tl.tensor,
    ids: tl.tensor,
    tile_boxes: tl.tensor,
    group_boxes: tl.tensor,
    capacity: int,
    KEEP_COPIES: tl.constexpr,
) -> None:
    """Gather one group's points in curve order, and write its box and those of its tiles."""
    groups = tl.cdiv(capacity, GROUP)
    cloud = (tl.program_id(0) // groups).to(tl.int64)
    group = tl.program_id(0) % groups
    tiles = group * FAN + tl.arange(0, FAN)
    rows = tiles[:, None] * FAN + tl.arange(0, FAN)[None, :]  # (tiles, points)
    count = tl.minimum(tl.load(lengths + cloud), capacity)
    point_id = tl.load(order + cloud * capacity + tl.maximum(tl.minimum(rows, count - 1), 0))
    previous_id = tl.load(order + cloud * capacity + tl.maximum(tl.minimum(rows, count) - 1, 0))
    point_ptr = points + (cloud * capacity + point_id) * 3
    previous_ptr = points + (cloud * capacity + previous_id) * 3

    # A copy of the point before has a higher index, so is never the nearest. Leaving it out keeps duplicates cheap.
    if KEEP_COPIES:
        is_new = rows < count
    else:
        is_new = (rows == 0) & (count > 0)
        for axis in tl.static_range(3):
            is_new |= tl.load(point_ptr + axis) != tl.load(previous_ptr + axis)

    tl.store(ids + cloud * groups * GROUP + rows, point_id)
    for bound in tl.static_range(6):  # low xyz, then minus high xyz
        values = tl.load(point_ptr + bound % 3)
        if bound < 3:
            tl.store(sorted_points + (cloud * 3 + bound) * groups * GROUP + rows, values)
        else:
            values = -values
        tile_bounds = tl.min(tl.where(is_new, values, float("inf")), 1)
        tl.store(tile_boxes + (cloud * 6 + bound) * groups * FAN + tiles, tile_bounds)
        tl.store(group_boxes + (cloud * 6 + bound) * tl.cdiv(groups, FAN) * FAN + group, tl.min(tile_bounds))


def build_trees(points: Tensor, lengths: Tensor, usable: Tensor, keep_copies: bool = False) -> Trees:
    """Build the trees of `points` (B, N, 3) with `lengths` (B,), and clear the flag `usable` if either is bad.

    A repeated point is in the boxes only once, unless `keep_copies`.
    """
    batch, capacity, _ = points.shape
    groups = triton.cdiv(capacity, GROUP.value)
    tops = triton.cdiv(groups, FAN.value)
    grid = (batch * groups,)

    keys = lengths.new_empty(batch, capacity)
    lows, highs = points.aminmax(dim=1)
    keys_kernel[grid](points, lengths, lows, highs, keys, usable, capacity, **OPTIONS)
    order = keys.argsort(stable=True)

    sorted_points = points.new_empty(batch, 3, groups * GROUP.value)
    ids = points.new_empty(batch, groups * GROUP.value, dtype=torch.int32)
    tile_boxes = points.new_empty(batch, 6, groups * FAN.value)
    group_boxes = points.new_full((batch, 6, tops * FAN.value), torch.inf)
    tiles_kernel[grid](
        points, lengths, order, sorted_points, ids, tile_boxes, group_boxes, capacity, keep_copies, **OPTIONS
    )
    top_boxes = group_boxes.unflatten(2, (tops, FAN.value)).amin(3)
    return Trees(sorted_points, ids, tile_boxes, group_boxes, top_boxes)
