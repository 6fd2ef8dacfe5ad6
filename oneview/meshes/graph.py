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
        return F.embedding_bag(
            adjacency.targets, features.detach().contiguous(), adjacency.offsets, mode="sum", include_last_offset=True
        )

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _NeighborSum.apply(gradient, context.adjacency), None


class GraphConv(nn.Module):
    """out_i = own(f_i) + the sum of neighbor(f_j) over i's neighbours j, not normalised by degree."""

    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__()
        self.own = nn.Linear(in_features, out_features)
        self.neighbor = nn.Linear(in_features, out_features)
        for layer in (self.own, self.neighbor):
            nn.init.normal_(layer.weight, std=0.01)
            nn.init.zeros_(layer.bias)

    def forward(self, features: Tensor, adjacency: Adjacency) -> Tensor:
        """(V, in) -> (V, out)."""
        return self.own(features).add_(_NeighborSum.apply(self.neighbor(features), adjacency))


def edge_loss(meshes: Meshes | Any) -> Tensor:
    """Each mesh's mean squared edge length, (B,). An empty mesh gives 0."""
    meshes = Meshes.of(meshes)
    sources, targets, _ = meshes.topology.adjacency
    offsets = meshes.vertices.index_select(0, sources) - meshes.vertices.index_select(0, targets)
    owner = meshes.topology.mesh_of_vertex[sources]
    zeros = offsets.new_zeros(len(meshes))
    counts = zeros.index_add(0, owner, offsets.new_ones(len(owner)))
    return zeros.index_add(0, owner, offsets.square().sum(1)) / counts.clamp(min=1)
