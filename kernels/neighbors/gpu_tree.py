"""The GPU's search structure: points sorted along a Hilbert curve, cut into tiles of 32, under two levels of boxes."""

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


class Trees(NamedTuple):
    """Each cloud is filled up to whole groups, with copies of its last point that are in no box."""

    points: Tensor  # (B, xyz, groups x 1024), in curve order
    ids: Tensor  # (B, groups x 1024), each one's index in its cloud
    # (B, 6, boxes): low xyz and then minus high xyz, so that one minimum merges them. An empty box is all infinite.
    tile_boxes: Tensor
    group_boxes: Tensor
    top_boxes: Tensor


@triton.jit
def _turned(first: tl.tensor, axis: tl.tensor, bit: tl.tensor) -> tl.tuple:
    """One step of Skilling's transform."""
    below, invert = bit - 1, (axis & bit) != 0
    exchange = tl.where(invert, 0, (first ^ axis) & below)
    return first ^ tl.where(invert, below, exchange), axis ^ exchange


@triton.jit
def _cell(at: tl.tensor, low: tl.tensor, extent: tl.tensor, valid: tl.tensor) -> tl.tensor:
    return (tl.where(valid, tl.load(at, valid, 0.0) - tl.load(low), 0.0) / extent * (_CELLS - 2)).to(tl.int32)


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
    groups = tl.cdiv(capacity, GROUP)
    cloud, rows = (tl.program_id(0) // groups).to(tl.int64), tl.program_id(0) % groups * GROUP + tl.arange(0, GROUP)
    valid, at = (rows < tl.load(lengths + cloud)) & (rows < capacity), points + (cloud * capacity + rows) * 3
    fine = (tl.load(lengths + cloud) >= 0) & (tl.load(lengths + cloud) <= capacity) & (rows >= 0)
    for axis in tl.static_range(3):
        fine &= tl.abs(tl.load(at + axis, valid, 0.0)) <= _MAX_COORDINATE
    tl.store(usable + tl.zeros_like(rows), 0, ~fine)
    valid &= fine
    low, axes = lows + cloud * 3, tl.arange(0, 4)
    extent = tl.max(tl.load(highs + cloud * 3 + axes, axes < 3, 1e-30) - tl.load(low + axes, axes < 3, 0.0))
    x, y, z = (
        _cell(at, low, extent, valid),
        _cell(at + 1, low + 1, extent, valid),
        _cell(at + 2, low + 2, extent, valid),
    )
    key, bit = tl.zeros((GROUP,), tl.int64), tl.full((), _CELLS // 2, tl.int32)
    while bit > 0:
        for axis in tl.static_range(3):  # the key is the running parity of the bits so far
            key = key << 1 | (key & 1) ^ (((x, y, z)[axis] & bit) != 0).to(tl.int64)
        x, _ = _turned(x, x, bit)
        x, y = _turned(x, y, bit)
        x, z = _turned(x, z, bit)
        bit >>= 1
    tl.store(keys + cloud * capacity + rows, tl.where(valid, key, 1 << 62), rows < capacity)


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
) -> None:
    groups = tl.cdiv(capacity, GROUP)
    cloud, group = (tl.program_id(0) // groups).to(tl.int64), tl.program_id(0) % groups
    tiles = group * FAN + tl.arange(0, FAN)
    rows, count = tiles[:, None] * FAN + tl.arange(0, FAN)[None, :], tl.minimum(tl.load(lengths + cloud), capacity)
    own = tl.load(order + cloud * capacity + tl.maximum(tl.minimum(rows, count - 1), 0))
    before = tl.load(order + cloud * capacity + tl.maximum(tl.minimum(rows, count) - 1, 0))
    at, at_before = points + (cloud * capacity + own) * 3, points + (cloud * capacity + before) * 3
    # A copy of the point before it has a higher index, and so never wins. Leaving it out keeps duplicates cheap.
    is_new = (rows == 0) & (count > 0)
    for axis in tl.static_range(3):
        is_new |= tl.load(at + axis) != tl.load(at_before + axis)
    tl.store(ids + cloud * groups * GROUP + rows, own)
    for side in tl.static_range(6):
        values = tl.load(at + side % 3)
        if side < 3:
            tl.store(sorted_points + (cloud * 3 + side) * groups * GROUP + rows, values)
        least = tl.min(tl.where(is_new, values if side < 3 else -values, float("inf")), 1)
        tl.store(tile_boxes + (cloud * 6 + side) * groups * FAN + tiles, least)
        tl.store(group_boxes + (cloud * 6 + side) * tl.cdiv(groups, FAN) * FAN + group, tl.min(least))


def build_trees(points: Tensor, lengths: Tensor, usable: Tensor) -> Trees:
    """Clears the flag `usable` if a point or a length is bad."""
    (batch, capacity, _), fan = points.shape, FAN.value
    groups = triton.cdiv(capacity, GROUP.value)
    keys = lengths.new_empty(batch, capacity)
    keys_kernel[(batch * groups,)](points, lengths, *points.aminmax(dim=1), keys, usable, capacity, **OPTIONS)
    parts = (
        points.new_empty(batch, 3, groups * GROUP.value),
        points.new_empty(batch, groups * GROUP.value, dtype=torch.int32),
        points.new_empty(batch, 6, groups * fan),
        points.new_full((batch, 6, triton.cdiv(groups, fan) * fan), torch.inf),
    )
    tiles_kernel[(batch * groups,)](points, lengths, keys.argsort(stable=True), *parts, capacity, **OPTIONS)
    return Trees(*parts, parts[3].unflatten(2, (-1, fan)).amin(3))
