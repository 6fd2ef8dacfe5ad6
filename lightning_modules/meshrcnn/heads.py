"""The 3D heads. They know nothing of the detector: they take feature maps, and work in a [-1, 1] cube over them."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from oneview.lightning_modules.meshrcnn.config import MeshConfig, VoxelConfig
from oneview.meshes import GraphConv, Mesh, Meshes
from oneview.meshes.align import Padding, align_and_reduce
from oneview.meshes.batch import Adjacency
from oneview.meshes.subdivide import icosphere, subdivide


def _initialized(layer: nn.Linear | nn.Conv2d, std: float) -> nn.Linear | nn.Conv2d:
    nn.init.normal_(layer.weight, std=std)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer


class DepthHead(nn.Module):
    """Predicts each class's log depth extent: see `frustum.encode_extent`."""

    def __init__(self, in_features: int, hidden: int, class_count: int) -> None:
        super().__init__()
        first = nn.Linear(in_features, hidden)
        second = nn.Linear(hidden, hidden)
        for layer in (first, second):
            nn.init.kaiming_uniform_(layer.weight, a=1)  # Caffe2's "Xavier"
            nn.init.zeros_(layer.bias)
        last = _initialized(nn.Linear(hidden, class_count), std=0.001)
        self.layers = nn.Sequential(nn.Flatten(), first, nn.ReLU(), second, nn.ReLU(), last)

    def forward(self, pooled: Tensor, labels: Tensor) -> Tensor:
        """(R, C, h, w) and labels (R,) from 1 -> (R,)."""
        return self.layers(pooled).gather(1, labels[:, None] - 1)[:, 0].float()


class VoxelHead(nn.Module):
    """(R, C, G/2, G/2) -> occupancy logits (R, G, G, G). Channels become depth slices, so the order is z, y, x."""

    def __init__(self, in_channels: int, config: VoxelConfig) -> None:
        super().__init__()
        widths = [in_channels] + [config.channels] * (config.layers - 1)
        hidden: list[nn.Conv2d | nn.ConvTranspose2d] = [nn.Conv2d(w, config.channels, 3, padding=1) for w in widths]
        hidden.append(nn.ConvTranspose2d(config.channels, config.channels, 2, stride=2))
        self.layers = nn.Sequential()
        for layer in hidden:
            nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
            nn.init.zeros_(layer.get_parameter("bias"))
            self.layers.append(layer)
            if config.normalized:
                self.layers.append(nn.BatchNorm2d(config.channels))
            self.layers.append(nn.ReLU(inplace=True))
        predictor = nn.Conv2d(config.channels, config.size, 1)
        self.layers.append(_initialized(predictor, std=0.05 if config.normalized else 0.001))
        self.normalized = config.normalized

    def forward(self, features: Tensor) -> Tensor:
        logits = self.layers(features).float()
        return 3 * logits - 2 if self.normalized else logits  # mostly empty at first, and quick to grow sure


class _ResidualBlock(nn.Module):
    def __init__(self, in_features: int, width: int) -> None:
        super().__init__()
        self.first = GraphConv(in_features, width)
        self.second = GraphConv(width, width)
        self.skip = nn.Identity() if in_features == width else nn.Linear(in_features, width)

    def forward(self, features: Tensor, adjacency: Adjacency) -> Tensor:
        hidden = self.first(features.relu(), adjacency).relu_()
        return self.skip(features) + self.second(hidden, adjacency)


class RefinementStage(nn.Module):
    """Reads the image under each vertex, mixes that along the edges, and moves the vertices."""

    def __init__(self, in_channels: int, config: MeshConfig, is_first: bool, padding: Padding) -> None:
        super().__init__()
        self.residual = config.residual
        self.padding = padding
        width = config.channels
        self.reduce = _initialized(nn.Linear(in_channels, width), std=0.01)
        joined = 3 + width if is_first else 3 + 2 * width  # the position, the image's features, and the last stage's
        later = config.graph_convs - 1
        self.offset: nn.Module
        if config.residual:
            self.graph_convs = nn.ModuleList(_ResidualBlock(inputs, width) for inputs in [joined] + [width] * later)
            self.offset = GraphConv(width, 3)
        else:
            self.graph_convs = nn.ModuleList(GraphConv(inputs, width) for inputs in [joined] + [width + 3] * later)
            self.offset = nn.Linear(width + 3, 3)
        for weight in self.offset.parameters():
            nn.init.zeros_(weight)

    def forward(
        self, maps: Sequence[Tensor], meshes: Meshes, positions: Tensor, previous: Tensor | None
    ) -> tuple[Meshes, Tensor]:
        """Return the moved meshes and this stage's vertex features. `positions` (V, 3) are in the cube."""
        aligned = align_and_reduce(
            maps, self.reduce.weight, positions[:, :2], meshes.topology.mesh_of_vertex, self.padding
        )
        features = (aligned + self.reduce.get_parameter("bias")).relu_()
        joined = torch.cat([features, positions] if previous is None else [features, positions, previous], 1)
        with torch.autocast(
            positions.device.type, enabled=False
        ):  # bfloat16 would round positions by a tenth of a cell
            offsets, features = self._convolve(joined, positions, meshes.topology.adjacency)
        return meshes.with_vertices(meshes.vertices + offsets.tanh()), features

    def _convolve(self, features: Tensor, positions: Tensor, adjacency: Adjacency) -> tuple[Tensor, Tensor]:
        """Return the raw offsets (V, 3), and the last graph convolution's features."""
        if self.residual:
            for block in self.graph_convs:
                features = block(features, adjacency)
            return self.offset(features, adjacency), features
        joined = features
        for layer in self.graph_convs:
            features = layer(joined, adjacency).relu_()
            joined = torch.cat([features, positions], 1)
        return self.offset(joined), features


class MeshHead(nn.Module):
    def __init__(self, in_channels: int, config: MeshConfig, padding: Padding = "border") -> None:
        super().__init__()
        self.subdivide = config.subdivide
        self.stages = nn.ModuleList(
            RefinementStage(in_channels, config, stage == 0, padding) for stage in range(config.stages)
        )

    def forward(
        self,
        maps: Sequence[Tensor],
        meshes: Meshes,
        to_cube: Callable[[Meshes], Tensor] = lambda meshes: meshes.vertices,
    ) -> list[Meshes]:
        """Return the meshes after each stage, from maps (R, C, h, w) of any sizes."""
        refined = []
        features = None
        for stage in self.stages:
            if self.subdivide and features is not None:
                meshes, features = subdivide(meshes, features)
            meshes, features = stage(maps, meshes, to_cube(meshes), features)
            refined.append(meshes)
        return refined


def unit_spheres(level: int, count: int, device: torch.device) -> Meshes:
    vertices, faces = icosphere(level)
    return Meshes.pack([Mesh(vertices.to(device), faces.to(device))] * count)
