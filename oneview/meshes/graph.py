"""Graph convolution and the edge loss."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oneview.meshes.batch import Adjacency, Meshes


class _NeighborSum(torch.autograd.Function):
    """Multiplies by the adjacency matrix. That is symmetric, so the backward pass is the same product."""

    @staticmethod
    def forward(context: Any, features: Tensor, adjacency: Adjacency) -> Tensor:
        context.adjacency = adjacency
        table = features.detach().contiguous()
        return F.embedding_bag(adjacency.targets, table, adjacency.offsets, mode="sum", include_last_offset=True)

    @staticmethod
    def backward(context: Any, grad_output: Tensor) -> tuple[Tensor, None]:
        return _NeighborSum.apply(grad_output, context.adjacency), None


class GraphConv(nn.Module):
    """Computes `out_i = W0 f_i + b0 + sum over i's neighbours j of (W1 f_j + b1)`, without normalising by degree.

    The layer `own` holds W0 and b0, and `neighbor` holds W1 and b1. Checkpoints store them under these names.

    Args:
        in_features: The number of channels that each vertex has.
        out_features: The number of channels that it gets.
    """

    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__()
        self.own = nn.Linear(in_features, out_features)
        self.neighbor = nn.Linear(in_features, out_features)
        for layer in (self.own, self.neighbor):
            nn.init.normal_(layer.weight, std=0.01)
            nn.init.zeros_(layer.bias)

    def forward(self, features: Tensor, adjacency: Adjacency) -> Tensor:
        """Map the packed vertices' `features` (V, in_features) to (V, out_features), along the edges in `adjacency`."""
        output = self.own(features)
        messages = self.neighbor(features)
        return output.add_(_NeighborSum.apply(messages, adjacency))


def edge_loss(meshes: Meshes | Any) -> Tensor:
    """Compute each mesh's mean squared edge length.

    Args:
        meshes: A batch of B meshes, oneview's or PyTorch3D's.

    Returns:
        (B,) losses. That of an empty mesh is 0.
    """
    meshes = Meshes.of(meshes)
    sources, targets, _ = meshes.topology.adjacency
    edges = meshes.vertices.index_select(0, sources) - meshes.vertices.index_select(0, targets)  # (E, 3)
    squared_lengths = edges.square().sum(1)  # (E,)
    mesh_of_edge = meshes.topology.mesh_of_vertex[sources]  # (E,)

    zeros = edges.new_zeros(len(meshes))
    totals = zeros.index_add(0, mesh_of_edge, squared_lengths)
    edge_counts = zeros.index_add(0, mesh_of_edge, edges.new_ones(len(edges)))
    return totals / edge_counts.clamp(min=1)
