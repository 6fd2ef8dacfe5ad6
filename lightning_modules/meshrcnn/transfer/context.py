"""Layers between a region's features and the heads, in which each cell learns of the whole object and the camera."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import Conv2dNormActivation

from oneview.kernels.support.devices import tensor_like
from oneview.lightning_modules.meshrcnn.transfer.detector import bin_centres

_GEOMETRY = 6  # channels of `region_geometry`
_SUMMARY_SIDE = 3


def region_geometry(boxes: Tensor, intrinsics: Tensor, size: int) -> Tensor:
    """Return what pooling loses, as (R, 6, size, size): each cell's place and ray, and its box's shape and angle."""
    places = bin_centres(tensor_like([[-1, -1, 1, 1]], boxes), size).expand(len(boxes), -1, -1, -1)
    focal_lengths = intrinsics.diagonal(dim1=1, dim2=2)[:, :2]
    rays = (bin_centres(boxes, size) - intrinsics[:, None, None, :2, 2]) / focal_lengths[:, None, None]
    width, height = ((boxes[:, 2:] - boxes[:, :2]) / focal_lengths).clamp(min=1e-4).T

    # The factors bring each of these to about -1 to 1.
    ray_angles = 3 * rays.atan()
    proportions = 2 * (width / height).log()
    box_angle = 3 * width.maximum(height).atan() - 1.5
    of_box = torch.stack([proportions, box_angle], 1)[:, None, None].expand_as(places)
    return torch.cat([places, ray_angles, of_box], 3).permute(0, 3, 1, 2)


class _Block(nn.Module):
    """A residual block whose middle is scaled and shifted by a summary of the whole region."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = Conv2dNormActivation(width, width, 3)
        self.summary = nn.Sequential(nn.Linear(width * _SUMMARY_SIDE**2, width), nn.GELU(), nn.Linear(width, 2 * width))
        self.second = Conv2dNormActivation(width, width, 3, activation_layer=None)
        nn.init.constant_(self.second[1].weight, 0.3)

    def forward(self, maps: Tensor) -> Tensor:
        hidden = self.first(maps)
        pooled = F.adaptive_avg_pool2d(hidden, _SUMMARY_SIDE).flatten(1)
        scale, shift = self.summary(pooled)[..., None, None].chunk(2, 1)
        return maps + self.second(torch.addcmul(shift, hidden, 1 + scale))


class RegionContext(nn.Module):
    """(R, C, S, S) features and their `region_geometry` -> (R, C, S, S)."""

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        self.geometry = nn.Sequential(nn.Conv2d(_GEOMETRY, width, 1), nn.GELU(), nn.Conv2d(width, width, 1))
        self.blocks = nn.Sequential(*(_Block(width) for _ in range(blocks)), nn.BatchNorm2d(width))

    def forward(self, maps: Tensor, geometry: Tensor) -> Tensor:
        placed = self.geometry(geometry)
        return self.blocks(maps.to(placed.dtype) + placed)
