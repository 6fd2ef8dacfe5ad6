"""Three brute-force searches, each giving the index (B, N) of the nearest of y (B, M, 3) to each of x (B, N, 3)."""

from collections.abc import Callable

import torch
import triton
import triton.language as tl
from torch import Tensor

Search = Callable[[Tensor, Tensor], Tensor]

_MAX_PAIRS = 1 << 30  # held at once
_BLOCK = tl.constexpr(128)


def _in_chunks(search: Search) -> Search:
    def chunked_search(x: Tensor, y: Tensor) -> Tensor:
        batch, targets, _ = y.shape
        chunks = x.split(_MAX_PAIRS // (batch * targets), dim=1)
        return torch.cat([search(chunk, y) for chunk in chunks], dim=1)

    return chunked_search


def _cdist(x: Tensor, y: Tensor) -> Tensor:
    return torch.cdist(x, y).argmin(2)


def _every_pair(x: Tensor, y: Tensor) -> Tensor:
    dx, dy, dz = (x[:, :, None, axis] - y[:, None, :, axis] for axis in range(3))  # (B, N, M) each
    return (dx.square() + dy.square() + dz.square()).argmin(2)


@triton.jit
def _thread_kernel(x: tl.tensor, y: tl.tensor, nearest: tl.tensor, n: int, m: int) -> None:
    rows = tl.program_id(0) * _BLOCK + tl.arange(0, _BLOCK)
    cloud = tl.program_id(1)
    query_ptr = x + (cloud * n + tl.minimum(rows, n - 1)) * 3
    targets = y + cloud * m * 3
    px, py, pz = tl.load(query_ptr), tl.load(query_ptr + 1), tl.load(query_ptr + 2)
    best = tl.full((_BLOCK,), float("inf"), tl.float32)
    index = tl.zeros((_BLOCK,), tl.int32)
    for target in tl.range(m, loop_unroll_factor=8):
        target_ptr = targets + target * 3
        dx, dy, dz = px - tl.load(target_ptr), py - tl.load(target_ptr + 1), pz - tl.load(target_ptr + 2)
        distance = dx * dx + dy * dy + dz * dz
        index = tl.where(distance < best, target, index)
        best = tl.minimum(distance, best)
    tl.store(nearest + cloud * n + rows, index, rows < n)


def _thread_a_point(x: Tensor, y: Tensor) -> Tensor:
    batch, n, _ = x.shape
    nearest = x.new_empty(batch, n, dtype=torch.int64)
    _thread_kernel[(triton.cdiv(n, _BLOCK.value), batch)](x, y, nearest, n, y.shape[1])
    return nearest


LEAN_SEARCHES = {"a thread a point, in Triton": _thread_a_point}  # which hold no pairs in memory
SEARCHES = LEAN_SEARCHES | {
    "torch.cdist": _in_chunks(_cdist),
    "compiled brute force": _in_chunks(torch.compile(_every_pair, dynamic=False)),
}


def chamfer(search: Search, x: Tensor, y: Tensor) -> Tensor:
    """Return the mean squared chamfer distance, with the neighbours that `search` finds."""

    def one_way(queries: Tensor, targets: Tensor) -> Tensor:
        index = search(queries.detach(), targets.detach())
        neighbors = targets.take_along_dim(index[..., None], 1)
        return (queries - neighbors).square().sum(2).mean()

    return one_way(x, y) + one_way(y, x)
