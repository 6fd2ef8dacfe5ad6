"""Graph convolution and the edge loss."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oneview.meshes.batch import Adjacency, AnyMeshes, Meshes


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


def sum_neighbors(features: Tensor, adjacency: Adjacency) -> Tensor:
    """Return for each packed vertex the sum of its neighbours' `features` (V, C)."""
    return _NeighborSum.apply(features, adjacency)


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
        return output.add_(sum_neighbors(messages, adjacency))


def edge_loss(meshes: AnyMeshes) -> Tensor:
    """Compute each mesh's mean squared edge length.

    Args:
        meshes: A mesh, or a batch of B.

    Returns:
        (B,) losses. That of an empty mesh is 0.
    """
    meshes = Meshes.of(meshes).widened()
    sources, targets, _ = meshes.topology.adjacency
    edges = meshes.vertices.index_select(0, sources) - meshes.vertices.index_select(0, targets)  # (E, 3)
    squared_lengths = edges.square().sum(1)  # (E,)
    return meshes.mean_by_mesh(squared_lengths, meshes.topology.mesh_of_vertex[sources])
