"""Graph-convolution refinement in which no vertex can leave its neighbours. It works in the [-1, 1] cube."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oneview.kernels.support.devices import tensor_like
from oneview.lightning_modules.meshrcnn.config import MeshConfig
from oneview.lightning_modules.meshrcnn.smooth.level_set import level_set
from oneview.meshes import Meshes, align_and_reduce, vertex_normals
from oneview.meshes.batch import Adjacency
from oneview.meshes.graph import sum_neighbors

_PROBES = (-3, -2, -1, 1, 2)  # cells along a vertex's normal, at which it reads the voxels
_GEOMETRY = 9 + len(_PROBES)  # position, normal, the way to the neighbours' mean, and the probes


def _neighbor_mean(values: Tensor, adjacency: Adjacency) -> Tensor:
    return sum_neighbors(values, adjacency) / adjacency.offsets.diff()[:, None]


class _MeanGraphConv(nn.Module):
    """Averages over the neighbours. The paper's sum grows with a vertex's degree, which turns into bumps."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(2 * width, width)

    def forward(self, features: Tensor, adjacency: Adjacency) -> Tensor:
        joined = torch.cat([features, _neighbor_mean(features, adjacency)], 1)
        return features + self.linear(joined).relu_()


class _Stage(nn.Module):
    def __init__(self, in_channels: int, config: MeshConfig) -> None:
        super().__init__()
        self.reduce = nn.Linear(in_channels, config.channels, bias=False)
        self.geometry = nn.Linear(_GEOMETRY, config.channels)
        self.graph_convs = nn.ModuleList(_MeanGraphConv(config.channels) for _ in range(config.graph_convs))
        self.output = nn.Linear(config.channels, 5)
        for weight in self.output.parameters():
            nn.init.zeros_(weight)

    def forward(
        self, maps: Sequence[Tensor], probabilities: Tensor, meshes: Meshes, previous: Tensor | float
    ) -> tuple[Meshes, Tensor]:
        """Return the moved meshes and this stage's vertex features."""
        adjacency = meshes.topology.adjacency
        cell = 2 / probabilities.shape[1]
        fixed = meshes.with_vertices(meshes.vertices.detach())
        normals = vertex_normals(fixed)
        to_mean = _neighbor_mean(meshes.vertices, adjacency) - meshes.vertices
        probes = _probe(probabilities, fixed, normals * cell)
        geometry = torch.cat([fixed.vertices, normals, to_mean.detach() * (4 / cell), 2 * probes - 1], 1)
        seen = align_and_reduce(maps, self.reduce.weight, fixed.vertices[:, :2], meshes.topology.mesh_of_vertex)
        features = (seen + self.geometry(geometry)).relu_() + previous
        for layer in self.graph_convs:
            features = layer(features, adjacency)

        # A vertex moves freely, along its normal, and towards its neighbours. It shares the first two with them.
        scale = (features.square().mean(1, keepdim=True) + 1e-7).rsqrt()
        free, along, towards = self.output(features * scale).split([3, 1, 1], 1)
        offsets = _neighbor_mean((free + along * normals).tanh() * cell, adjacency)
        return meshes.with_vertices(meshes.vertices + offsets + towards.sigmoid() * to_mean), features


def _probe(probabilities: Tensor, meshes: Meshes, steps: Tensor) -> Tensor:
    """Return (V, probes): the nearest cell's probability at some multiples of each vertex's step (V, 3)."""
    size = probabilities.shape[1]
    points = meshes.vertices[:, None] + tensor_like(_PROBES, steps)[:, None] * steps[:, None]
    x, y, z = ((points + 1) * (size / 2) + 1).long().clamp(0, size + 1).unbind(2)
    return F.pad(probabilities, (1,) * 6)[meshes.topology.mesh_of_vertex[:, None], z, y, x]


class SmoothMeshHead(nn.Module):
    def __init__(self, in_channels: int, config: MeshConfig) -> None:
        super().__init__()
        self.stages = nn.ModuleList(_Stage(in_channels, config) for _ in range(config.stages))

    def forward(self, maps: Sequence[Tensor], probabilities: Tensor, threshold: float) -> list[Meshes]:
        """Return the meshes before refining and after each stage, from maps (M, C, h, w) and voxels (M, z, y, x)."""
        stages = [level_set(probabilities, threshold)]
        features: Tensor | float = 0
        maps = [level.float() for level in maps]
        with torch.autocast(probabilities.device.type, enabled=False):
            for stage in self.stages:
                meshes, features = stage(maps, probabilities, stages[-1], features)
                stages.append(meshes)
        return stages
