"""Vertex alignment: the image features under each vertex."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

Padding = Literal["border", "zeros"]


def align_vertices(features: Tensor, positions: Tensor, mesh_of_vertex: Tensor, padding: Padding = "border") -> Tensor:
    """Sample each mesh's map (B, C, H, W) bilinearly at packed `positions` (V, 2), giving (V, C).

    (-1, -1) is the centre of the top-left cell and (1, 1) of the bottom-right one, as with `align_corners=True`.
    Sampling is linear, so a linear layer that follows it is far cheaper when applied to the maps first.
    """
    _, channels, height, width = features.shape
    last = positions.new_tensor([width - 1, height - 1])
    at = ((positions + 1) / 2 * last).nan_to_num()
    at = at.clamp(0 * last, last) if padding == "border" else at.clamp(0 * last - 2, last + 2)
    cells = at.detach().floor()[:, None] + at.new_tensor([[0], [1]])  # (V, lower and upper, xy)
    fraction = at - cells[:, 0]
    shares = torch.stack([1 - fraction, fraction], 1) * ((cells >= 0) & (cells <= last))
    cells = cells.clamp(0 * last, last).long()
    rows = (mesh_of_vertex[:, None, None] * height + cells[:, :, None, 1]) * width + cells[:, None, :, 0]
    weights = shares[:, :, None, 1] * shares[:, None, :, 0]
    table = features.permute(0, 2, 3, 1).reshape(-1, channels).to(weights.dtype)
    return F.embedding_bag(rows.flatten(1), table, per_sample_weights=weights.flatten(1), mode="sum")
