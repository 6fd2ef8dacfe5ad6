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
    """Sample each mesh's feature map bilinearly at its vertices.

    Args:
        features: (B, C, H, W), one map for each mesh.
        positions: (V, 2), the x and y of the packed vertices. (-1, -1) is the centre of the top-left cell and (1, 1)
            that of the bottom-right one, as with `align_corners=True`.
        mesh_of_vertex: (V,), the index of each vertex's mesh.
        padding: Whether the map continues with its border's values or with zeros.

    Returns:
        (V, C) features.
    """
    return _sample(_as_table(features), [features.shape], positions, mesh_of_vertex, padding)


def align_and_reduce(
    maps: Sequence[Tensor], weight: Tensor, positions: Tensor, mesh_of_vertex: Tensor, padding: Padding = "border"
) -> Tensor:
    """Sample several feature maps as `align_vertices` does, concatenate the samples and apply a linear layer.

    Both steps are linear, and maps have far fewer cells than meshes have vertices, so the layer is applied first.

    Args:
        maps: Feature maps (B, C_i, H_i, W_i).
        weight: (out, sum of C_i), the linear layer's weight.
        positions: (V, 2), as for `align_vertices`.
        mesh_of_vertex: (V,), the index of each vertex's mesh.
        padding: Whether the maps continue with their borders' values or with zeros.

    Returns:
        (V, out) features.
    """
    shapes = [features.shape for features in maps]
    map_weights = weight.split([shape[1] for shape in shapes], 1)
    tables = [F.linear(_as_table(features), map_weight) for features, map_weight in zip(maps, map_weights, strict=True)]
    return _sample(torch.cat(tables), shapes, positions, mesh_of_vertex, padding)


def _as_table(features: Tensor) -> Tensor:
    """Turn maps (B, C, H, W) into a table (B * H * W, C) with a row for each cell."""
    return features.permute(0, 2, 3, 1).flatten(0, 2)


def _sample(
    table: Tensor, shapes: list[torch.Size], positions: Tensor, mesh_of_vertex: Tensor, padding: Padding
) -> Tensor:
    """Sum the bilinear samples of M maps of these `shapes`, whose cells are the rows of `table`.

    Vertices are the last axis throughout, which gives PyTorch long inner loops.
    """
    cell_counts = [batch * height * width for batch, _, height, width in shapes]
    first_rows = tensor_like([0, *accumulate(cell_counts[:-1])], mesh_of_vertex)[:, None]  # (M, 1)
    map_sizes = tensor_like([(width, height) for _, _, height, width in shapes], mesh_of_vertex)  # (M, xy)
    map_sizes = map_sizes.T[..., None]  # (xy, M, 1)
    last_cell = (map_sizes - 1).to(positions.dtype)

    fractions = (positions.T.contiguous()[:, None] + 1) / 2  # (xy, 1, V)
    if padding == "border":
        coordinates = fractions.nan_to_num().clamp(0, 1) * last_cell  # (xy, M, V), in cells
    else:
        # Two cells outside the map the sample is zero already, and the clamp keeps infinities out of the weights.
        coordinates = (fractions * last_cell).nan_to_num().clamp(min=-2).minimum(last_cell + 2)

    # Along each axis, a position lies between a lower and an upper cell.
    lower = coordinates.detach().floor()
    upper = lower + 1
    cells = torch.stack([lower, upper])  # (2, xy, M, V)
    axis_weights = torch.stack([upper - coordinates, coordinates - lower])  # (2, xy, M, V)
    inside_cells = cells.clamp(min=0).minimum(last_cell)
    if padding == "zeros":
        axis_weights = axis_weights * (cells == inside_cells)

    # The two choices of y and the two of x give the four cells around it.
    x, y = inside_cells.long().unbind(1)  # each (2, M, V)
    widths, heights = map_sizes  # each (M, 1)
    rows = first_rows + (mesh_of_vertex * heights + y[:, None]) * widths + x  # (2, 2, M, V)
    weights = axis_weights[:, None, 1] * axis_weights[:, 0]  # (2, 2, M, V)

    rows = rows.flatten(0, 2).T.contiguous()  # (V, 4 * M)
    weights = weights.flatten(0, 2).T.contiguous()  # (V, 4 * M)
    return weighted_row_sum(table.to(weights.dtype), rows, weights)


def weighted_row_sum(table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    """Return `out[v] = sum over k of weights[v, k] * table[rows[v, k]]`, with gradients for the table and weights."""
    return _WeightedRowSum.apply(table, rows, weights)


class _WeightedRowSum(torch.autograd.Function):
    """This is `embedding_bag`, whose built-in gradient for the table is several times slower than the one here."""

    @staticmethod
    def forward(context: Any, table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
        context.save_for_backward(table, rows, weights)
        return F.embedding_bag(rows, table.detach(), per_sample_weights=weights.detach(), mode="sum")

    @staticmethod
    def backward(context: Any, grad_output: Tensor) -> tuple[Tensor, None, Tensor | None]:
        table, rows, weights = context.saved_tensors
        grad_output = grad_output.contiguous()  # (V, C)
        vertex_count, rows_per_vertex = rows.shape

        # A row's gradient is a weighted sum over the vertices that read it. Sorting by row makes that a bag too.
        sorted_rows, order = rows.flatten().int().sort(stable=True)  # (V * K,)
        all_rows = torch.arange(len(table), dtype=sorted_rows.dtype, device=rows.device)
        row_starts = torch.searchsorted(sorted_rows, all_rows)
        readers = order // rows_per_vertex  # (V * K,)
        sorted_weights = weights.flatten()[order]
        grad_table = F.embedding_bag(readers, grad_output, row_starts, per_sample_weights=sorted_weights, mode="sum")

        grad_weights = None
        if context.needs_input_grad[2]:
            vertices = torch.arange(vertex_count, device=rows.device)
            bag_starts = vertices * rows_per_vertex  # (V,)
            bag_of_entry = vertices.repeat_interleave(rows_per_vertex)  # (V * K,)
            sum_mode = 0
            grad_weights = torch.ops.aten._embedding_bag_per_sample_weights_backward(
                grad_output, table, rows.flatten(), bag_starts, bag_of_entry, sum_mode
            ).view_as(weights)
        return grad_table, None, grad_weights
