"""Nearest neighbours in Triton: each program holds a block of queries and streams every target past them."""

from collections.abc import Sequence

import triton
import triton.language as tl
from torch import Tensor

# Without fused multiply-add, distances round as they do on the CPU and the two agree on every index.
OPTIONS = {"num_warps": 4, "enable_fp_fusion": False}
BLOCKS = {"QUERIES": 128, "TARGETS": 32}


@triton.jit
def nearest_kernel(
    queries: tl.tensor,
    targets: tl.tensor,
    query_lengths: tl.tensor,
    target_lengths: tl.tensor,
    distances: tl.tensor,
    nearest: tl.tensor,
    query_capacity: int,
    target_capacity: int,
    MANHATTAN: tl.constexpr,
    QUERIES: tl.constexpr,
    TARGETS: tl.constexpr,
) -> None:
    blocks = tl.cdiv(query_capacity, QUERIES)
    cloud = (tl.program_id(0) // blocks).to(tl.int64)
    rows = tl.program_id(0) % blocks * QUERIES + tl.arange(0, QUERIES)
    valid = rows < tl.load(query_lengths + cloud)
    query = queries + (cloud * query_capacity + rows) * 3
    x = tl.load(query, valid, 0.0)[:, None]
    y = tl.load(query + 1, valid, 0.0)[:, None]
    z = tl.load(query + 2, valid, 0.0)[:, None]

    # Every (query, column) pair keeps its own best, so threads exchange nothing until the end.
    best = tl.full((QUERIES, TARGETS), float("inf"), x.dtype)
    best_start = tl.zeros((QUERIES, TARGETS), tl.int32)
    columns = tl.arange(0, TARGETS)
    count = tl.load(target_lengths + cloud).to(tl.int32)
    start = 0
    while start < count:
        present = start + columns < count
        target = targets + (cloud * target_capacity + start + columns) * 3
        dx = x - tl.load(target, present, float("inf"))[None, :]
        dy = y - tl.load(target + 1, present, 0.0)[None, :]
        dz = z - tl.load(target + 2, present, 0.0)[None, :]
        distance = tl.abs(dx) + tl.abs(dy) + tl.abs(dz) if MANHATTAN else dx * dx + dy * dy + dz * dz
        best_start = tl.where(distance < best, start, best_start)
        best = tl.minimum(distance, best)
        start += TARGETS
    least = tl.min(best, 1)
    index = tl.min(tl.where(best == least[:, None], best_start + columns[None, :], count), 1)
    tl.store(distances + cloud * query_capacity + rows, least, valid & (count > 0))
    tl.store(nearest + cloud * query_capacity + rows, index, valid & (count > 0))


def search(
    x: Tensor, y: Tensor, x_lengths: Tensor, y_lengths: Tensor, manhattan: bool, results: Sequence[Tensor]
) -> None:
    """As `cpu.search`."""
    for queries, targets, *rest in (
        (x, y, x_lengths, y_lengths, *results[:2]),
        (y, x, y_lengths, x_lengths, *results[2:]),
    ):
        if rest[-1].numel():
            programs = len(x) * triton.cdiv(queries.shape[1], BLOCKS["QUERIES"])
            nearest_kernel[(programs,)](
                queries, targets, *rest, queries.shape[1], targets.shape[1], manhattan, **BLOCKS, **OPTIONS
            )
