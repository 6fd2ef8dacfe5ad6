"""The nearest neighbour in Triton, in one direction or both."""

from collections.abc import Sequence

import triton
import triton.language as tl
from torch import Tensor

from oneview.kernels.neighbors import gpu_pairs
from oneview.kernels.neighbors.gpu_tree import FAN, Trees, build_trees
from oneview.kernels.neighbors.gpu_walk import NO_ID, OPTIONS, length, load_queries, padded_count, walk


@triton.jit
def _scan_tile(
    targets: tl.tuple, tile: tl.tensor, query: tl.tuple, best: tl.tensor, found: tl.tuple, MANHATTAN: tl.constexpr
) -> tl.tuple:
    """Compare each query with each point of a tile. `found` is each one's nearest index, and the count of scans."""
    points, ids, stride = targets
    index, scans = found
    for half in tl.static_range(2):  # a whole tile needs too many registers
        rows = ((2 * tile + half) * (FAN // 2) + tl.arange(0, FAN // 2))[:, None]
        dx = query[0][None, :] - tl.load(points + rows)  # (targets, queries)
        dy = query[1][None, :] - tl.load(points + stride + rows)
        dz = query[2][None, :] - tl.load(points + 2 * stride + rows)
        distances = length(dx, dy, dz, MANHATTAN)
        least = tl.min(distances, 0)
        lowest_id = tl.min(tl.where(distances == least[None, :], tl.load(ids + rows), NO_ID), 0)
        wins = (least < best) | ((least == best) & (lowest_id < index))
        best = tl.where(wins, least, best)
        index = tl.where(wins, lowest_id, index)
    return best, (index, scans + 1)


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
    """Answer one tile of queries."""
    cloud, query, valid, rows, has_row = load_queries(queries, query_ids, query_lengths, query_capacity)
    stride = padded_count(target_capacity)
    points = targets + cloud * 3 * stride, target_ids + cloud * stride, stride
    boxes = tile_boxes, group_boxes, top_boxes
    found = tl.full((FAN,), -1, tl.int32), tl.zeros((), tl.int32)
    best, found = walk(
        boxes, cloud, target_capacity, tl.load(usable), query, valid, points, found, _scan_tile, MANHATTAN
    )
    index, scan_count = found
    tl.store(distances + rows, tl.where(index >= 0, best, tl.where(tl.load(usable) > 0, 0.0, float("nan"))), has_row)
    tl.store(nearest + rows, index, has_row)
    if COUNT_SCANS:
        tl.atomic_add(scans, scan_count)


def search(
    clouds: Sequence[Tensor],
    lengths: Sequence[Tensor],
    manhattan: bool,
    results: Sequence[Tensor],
    scans: Tensor | None = None,
) -> Tensor:
    """Do what `cpu.search` does, without waiting for the device.

    Args:
        scans: A counter (1,), for tests. With it, even small clouds go through the trees, and each comparison of 32
            queries with 32 targets adds one.

    Returns:
        Flags on the device, which are all 1 if every point and length was usable.
    """
    x, y = clouds
    if scans is None and gpu_pairs.suits(x, y):
        return gpu_pairs.search(clouds, lengths, manhattan, results)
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
