"""Three brute-force searches, each giving the index (B, N) of the nearest of y (B, M, 3) to each of x (B, N, 3)."""

from collections.abc import Callable

import torch
import triton
import triton.language as tl
from torch import Tensor

_MOST_PAIRS = 1 << 30  # held at once


def _in_pieces(search: Callable[[Tensor, Tensor], Tensor]) -> Callable[[Tensor, Tensor], Tensor]:
    return lambda x, y: torch.cat([search(piece, y) for piece in x.split(_MOST_PAIRS // y[..., 0].numel(), 1)], 1)


def _every_pair(x: Tensor, y: Tensor) -> Tensor:
    return sum((x[:, :, None, axis] - y[:, None, :, axis]).square() for axis in range(3)).argmin(2)


@triton.jit
def _thread_kernel(x: tl.tensor, y: tl.tensor, nearest: tl.tensor, n: int, m: int) -> None:
    rows, cloud = tl.program_id(0) * 128 + tl.arange(0, 128), tl.program_id(1)
    at, target = x + (cloud * n + tl.minimum(rows, n - 1)) * 3, y + cloud * m * 3
    px, py, pz = tl.load(at), tl.load(at + 1), tl.load(at + 2)
    best, index = tl.full((128,), float("inf"), tl.float32), tl.zeros((128,), tl.int32)
    for other in tl.range(m, loop_unroll_factor=8):
        own = target + other * 3
        dx, dy, dz = px - tl.load(own), py - tl.load(own + 1), pz - tl.load(own + 2)
        distance = dx * dx + dy * dy + dz * dz
        best, index = tl.minimum(distance, best), tl.where(distance < best, other, index)
    tl.store(nearest + cloud * n + rows, index, rows < n)


def _thread_a_point(x: Tensor, y: Tensor) -> Tensor:
    nearest = x.new_empty(x.shape[:2], dtype=torch.int64)
    _thread_kernel[(triton.cdiv(x.shape[1], 128), len(x))](x, y, nearest, x.shape[1], y.shape[1])
    return nearest


SEARCHES = {
    "torch.cdist": _in_pieces(lambda x, y: torch.cdist(x, y).argmin(2)),
    "compiled brute force": _in_pieces(torch.compile(_every_pair, dynamic=False)),
    "a thread a point, in Triton": _thread_a_point,
}


def chamfer_with_gradients(search: Callable[[Tensor, Tensor], Tensor], x: Tensor, y: Tensor) -> Tensor:
    inputs = x.detach().requires_grad_(), y.detach().requires_grad_()
    loss = sum(
        (own - other.take_along_dim(search(own.detach(), other.detach())[..., None], 1)).square().sum(2).mean()
        for own, other in (inputs, inputs[::-1])
    )
    torch.autograd.grad(loss, inputs)
    return loss.detach()
