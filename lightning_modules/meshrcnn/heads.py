"""The 3D heads. They know nothing of the detector: they take feature maps, and work in a [-1, 1] cube over them."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oneview.lightning_modules.meshrcnn.config import MeshConfig, VoxelConfig
from oneview.meshes import GraphConv, Meshes, align_vertices


def _initialized(layer: nn.Linear | nn.Conv2d, std: float) -> nn.Linear | nn.Conv2d:
    nn.init.normal_(layer.weight, std=std)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer


class DepthHead(nn.Module):
    """Predicts each class's log depth extent: see `frustum.encode_extent`."""

    def __init__(self, in_features: int, hidden: int, class_count: int) -> None:
        super().__init__()
        first, second = nn.Linear(in_features, hidden), nn.Linear(hidden, hidden)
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
            self.layers.extend([layer, nn.ReLU(inplace=True)])
        self.layers.append(_initialized(nn.Conv2d(config.channels, config.size, 1), std=0.001))

    def forward(self, features: Tensor) -> Tensor:
        return self.layers(features).float()


class RefinementStage(nn.Module):
    """Reads the image under each vertex, mixes that along the edges, and moves the vertices."""

    def __init__(self, in_channels: int, config: MeshConfig, is_first: bool) -> None:
        super().__init__()
        width = config.channels
        self.reduce = _initialized(nn.Linear(in_channels, width), std=0.01)
        inputs = [width if is_first else 2 * width] + [width] * (config.graph_convs - 1)
        self.graph_convs = nn.ModuleList(GraphConv(features + 3, width) for features in inputs)
        self.offset = _initialized(nn.Linear(width + 3, 3), std=0)

    def forward(self, maps: Tensor, meshes: Meshes, previous: Tensor | None) -> tuple[Meshes, Tensor]:
        """From maps (R, C, h, w) and the last stage's vertex features, the moved meshes and this stage's features."""
        positions, topology = meshes.vertices, meshes.topology
        # A map has far fewer cells than its mesh has vertices, so reducing before sampling is the cheaper order.
        reduced = self.reduce(maps.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        features = F.relu(align_vertices(reduced, positions[:, :2], topology.mesh_of_vertex))
        carried = [] if previous is None else [previous]
        for graph_conv in self.graph_convs:
            features = graph_conv(torch.cat([features, positions, *carried], 1), topology.adjacency).relu_()
            carried = []
        offsets = self.offset(torch.cat([features, positions], 1)).float().tanh()
        return meshes.with_vertices(positions + offsets), features


class MeshHead(nn.Module):
    def __init__(self, in_channels: int, config: MeshConfig) -> None:
        super().__init__()
        self.stages = nn.ModuleList(RefinementStage(in_channels, config, stage == 0) for stage in range(config.stages))

    def forward(self, maps: Tensor, meshes: Meshes) -> list[Meshes]:
        """The meshes after each stage."""
        refined, features = [], None
        for stage in self.stages:
            meshes, features = stage(maps, meshes, features)
            refined.append(meshes)
        return refined
