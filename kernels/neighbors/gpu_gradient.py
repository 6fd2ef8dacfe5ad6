"""The gradients of both directions' nearest distances, in one launch."""

from collections.abc import Sequence

import triton
import triton.language as tl
from torch import Tensor

from oneview.kernels.neighbors import gpu_tree

OPTIONS = gpu_tree.OPTIONS
_POINTS = tl.constexpr(128)  # for each program


@triton.jit
def _add_gradients(block: tl.tensor, rows: int, source: tl.tuple, other: tl.tuple, MANHATTAN: tl.constexpr) -> None:
    """Add the gradients of a block of one side's `rows` points, and the opposite to their neighbours'."""
    queries, capacity, nearest, grad_distances, grad_queries = source
    targets, target_capacity, _nearest, _grad_distances, grad_targets = other
    row = block.to(tl.int64) * _POINTS + tl.arange(0, _POINTS)
    index = tl.load(nearest + row, row < rows, -1)
    found = index >= 0
    target = row // capacity * target_capacity + index
    grad_distance = tl.load(grad_distances + row, found, 0.0)
    for axis in tl.static_range(3):
        offset = tl.load(queries + row * 3 + axis, found, 0.0) - tl.load(targets + target * 3 + axis, found, 0.0)
        slope = tl.where(offset > 0, 1.0, tl.where(offset < 0, -1.0, 0.0)) if MANHATTAN else 2 * offset
        tl.atomic_add(grad_queries + row * 3 + axis, slope * grad_distance, found, sem="relaxed")
        tl.atomic_add(grad_targets + target * 3 + axis, -slope * grad_distance, found, sem="relaxed")


@triton.jit
def distance_gradient_kernel(
    x: tl.tensor,
    y: tl.tensor,
    x_index: tl.tensor,
    y_index: tl.tensor,
    grad_x_distance: tl.tensor,
    grad_y_distance: tl.tensor,
    grad_x: tl.tensor,
    grad_y: tl.tensor,
    x_capacity: int,
    y_capacity: int,
    x_rows: int,
    y_rows: int,
    MANHATTAN: tl.constexpr,
) -> None:
    """Handle one block of points. The first programs take those of x, and the rest those of y."""
    x_side = x, x_capacity, x_index, grad_x_distance, grad_x
    y_side = y, y_capacity, y_index, grad_y_distance, grad_y
    x_blocks = tl.cdiv(x_rows, _POINTS)
    if tl.program_id(0) < x_blocks:
        _add_gradients(tl.program_id(0), x_rows, x_side, y_side, MANHATTAN)
    else:
        _add_gradients(tl.program_id(0) - x_blocks, y_rows, y_side, x_side, MANHATTAN)


def differentiate(
    clouds: Sequence[Tensor], indices: Sequence[Tensor], upstream: Sequence[Tensor], manhattan: bool
) -> tuple[Tensor, Tensor]:
    """Return the gradients for the clouds x and y, from those for their distances. y's may have no columns."""
    x, y = (points.contiguous() for points in clouds)
    grad_x, grad_y = x.new_zeros(x.numel() + y.numel()).split([x.numel(), y.numel()])
    rows = [index.numel() for index in indices]
    blocks = sum(triton.cdiv(count, _POINTS.value) for count in rows)
    distance_gradient_kernel[(blocks,)](
        x,
        y,
        *indices,
        *(gradient.contiguous() for gradient in upstream),
        grad_x,
        grad_y,
        x.shape[1],
        y.shape[1],
        *rows,
        MANHATTAN=manhattan,
        **OPTIONS,
    )
    return grad_x.view_as(x), grad_y.view_as(y)
