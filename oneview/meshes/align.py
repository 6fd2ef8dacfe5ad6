"""Vertex alignment: the image features under each vertex."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from oneview.kernels.support.devices import tensor_like

Padding = Literal["border", "zeros"]


def align_vertices(features: Tensor, positions: Tensor, mesh_of_vertex: Tensor, padding: Padding = "border") -> Tensor:
    """Sample each mesh's map (B, C, H, W) bilinearly at packed `positions` (V, 2), giving (V, C).

    (-1, -1) is the centre of the top-left cell and (1, 1) of the bottom-right one, as with `align_corners=True`.
    """
    table = features.permute(0, 2, 3, 1).flatten(0, 2)
    return _sample(table, [features.shape], positions, mesh_of_vertex, padding)


def align_and_reduce(
    maps: Sequence[Tensor], weight: Tensor, positions: Tensor, mesh_of_vertex: Tensor, padding: Padding = "border"
) -> Tensor:
    """The same for several maps side by side, followed by the linear layer `weight` (out, all their channels).

    Both steps are linear, and maps have far fewer cells than meshes have vertices, so the maps are reduced first.
    """
    weights = weight.split([level.shape[1] for level in maps], 1)
    tables = [F.linear(level.permute(0, 2, 3, 1).flatten(0, 2), own) for level, own in zip(maps, weights, strict=True)]
    return _sample(torch.cat(tables), [level.shape for level in maps], positions, mesh_of_vertex, padding)


def _sample(table: Tensor, shapes: list[torch.Size], positions: Tensor, owners: Tensor, padding: Padding) -> Tensor:
    """The sum over maps of these shapes, whose cells are the rows of `table`. Vertices come last, for long loops."""
    counts = [batch * height * width for batch, _, height, width in shapes]
    starts, sides = tensor_like([0, *accumulate(counts[:-1])], owners), tensor_like([s[:1:-1] for s in shapes], owners)
    last = (sides.T[..., None] - 1).to(positions.dtype)  # (xy, map, 1)
    at = ((positions.T.contiguous()[:, None] + 1) / 2 * last).nan_to_num()
    at = at.clamp(0 * last, last) if padding == "border" else at.clamp(0 * last - 2, last + 2)
    cells = torch.stack([lower := at.detach().floor(), lower + 1])  # (lower and upper, xy, map, V)
    shares = torch.stack([cells[1] - at, at - lower]) * ((cells >= 0) & (cells <= last))
    (x, y), (width, height) = cells.clamp(0 * last, last).long().unbind(1), sides.T[..., None]
    rows, weights = starts[:, None] + (owners * height + y[:, None]) * width + x, shares[:, None, 1] * shares[:, 0]
    return _Blend.apply(table.to(weights.dtype), *(part.flatten(0, 2).T.contiguous() for part in (rows, weights)))


class _Blend(torch.autograd.Function):
    """Weighted sums of a table's rows. `embedding_bag`'s own gradient for the table is several times slower."""

    @staticmethod
    def forward(context: Any, table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
        context.save_for_backward(table, rows, weights)
        return F.embedding_bag(rows, table.detach(), per_sample_weights=weights.detach(), mode="sum")

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor | None]:
        (table, rows, weights), gradient, on_weights = context.saved_tensors, gradient.contiguous(), None
        used, order = rows.flatten().int().sort(stable=True)
        starts = torch.searchsorted(used, torch.arange(len(table), dtype=used.dtype, device=used.device))
        vertices = order // rows.shape[1]
        on_table = F.embedding_bag(vertices, gradient, starts, per_sample_weights=weights.flatten()[order], mode="sum")
        if context.needs_input_grad[2]:
            bags = torch.arange(len(rows), device=rows.device)
            on_weights = torch.ops.aten._embedding_bag_per_sample_weights_backward(
                gradient, table, rows.flatten(), bags * rows.shape[1], bags.repeat_interleave(rows.shape[1]), 0
            ).view_as(weights)
        return on_table, None, on_weights
