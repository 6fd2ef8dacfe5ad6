"""The compact model: the image is zoomed to its object, and both heads read one fine map."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import Conv2dNormActivation

from oneview.datamodules.mesh_config import MeshDataConfig
from oneview.datamodules.shapenet.camera import FOCAL_LENGTH
from oneview.lightning_modules.meshrcnn.backbones import STRIDES
from oneview.lightning_modules.meshrcnn.config import MeshRCNNConfig
from oneview.lightning_modules.meshrcnn.frustum import Frustums
from oneview.lightning_modules.meshrcnn.objects.model import ObjectModel

_MARGIN = 1.08
_LEAST_REACH = 0.25  # of half the image
# With a box diagonal of 1, an outline reaches about this far from the middle, and no surface much further in depth.
_TYPICAL_RADIUS = 0.51
_DEPTH_RADIUS = 0.56
_DISTANCES = 1.0, 1.8  # a little beyond those of R2N2's cameras
_SUMMARY = 256


class CompactModel(ObjectModel):
    STAGES = 3

    def __init__(self, config: MeshRCNNConfig, data: MeshDataConfig) -> None:
        super().__init__(config, data)
        self.variant = f"the compact model (model.encoder.compact) on a {config.encoder.backbone} backbone"

    def build_neck(self, channels: list[int]) -> list[int]:
        encoder = self.config.encoder
        self.top_down = TopDown(channels, encoder.compact_channels, encoder.compact_side)
        return [encoder.compact_channels]

    def image_maps(self, image: Tensor) -> tuple[list[Tensor], Frustums]:
        image, frustums = zoomed(image, self.config.encoder.compact_side)
        return [self.top_down(self.backbone_maps(image))], frustums


def zoomed(image: Tensor, side: int) -> tuple[Tensor, Frustums]:
    """Return the middle of images (B, 3, S, S) on black, as far as the object reaches and brightened, and its frustum.

    The outline's size tells the distance roughly, so the voxels need not cover every distance that there could be.
    """
    steps = (torch.arange(image.shape[-1], device=image.device) + 0.5) * 2 / image.shape[-1] - 1
    covered = image.amax(1) > 0.01
    # How far the outline gets from the middle, (B,): along either axis, and in any direction.
    reach = (covered * steps.abs().maximum(steps.abs()[:, None])).amax((1, 2)).clamp(min=_LEAST_REACH)
    radius = (covered * steps.hypot(steps[:, None])).amax((1, 2)).clamp(min=_LEAST_REACH)

    across = ((torch.arange(2 * side, device=image.device) + 0.5) / side - 1) * _MARGIN * reach[:, None]
    grid = torch.stack(torch.broadcast_tensors(across[:, None], across[:, :, None]), 3)
    middle = F.avg_pool2d(F.grid_sample(image, grid, align_corners=False), 2)
    brightened = middle / middle.amax((1, 2, 3), keepdim=True).clamp(min=0.05)

    depth = (_TYPICAL_RADIUS * 2 * FOCAL_LENGTH / radius).clamp(*_DISTANCES)
    corner = _MARGIN * reach / (2 * FOCAL_LENGTH)
    low = torch.stack([-corner, -corner, 1 / (depth - _DEPTH_RADIUS)], 1)
    high = torch.stack([corner, corner, 1 / (depth + _DEPTH_RADIUS)], 1)
    return brightened, Frustums.between(low, high)


class TopDown(nn.Module):
    """Merges three stages into one fine map. Depth needs the whole shape, so a dense layer mixes the coarsest one."""

    def __init__(self, channels: list[int], width: int, side: int) -> None:
        super().__init__()
        fine, middle, coarse = channels
        cells = math.ceil(side / STRIDES[2]) ** 2
        self.mix = nn.Sequential(
            Conv2dNormActivation(coarse, width, 1),
            nn.Flatten(),
            nn.Linear(width * cells, _SUMMARY),
            nn.ReLU(True),
            nn.Linear(_SUMMARY, width * cells),
        )
        widths = 2 * width, 3 * width // 2, width
        self.coarsest = Conv2dNormActivation(coarse + width, widths[0], 3)
        self.finer = nn.ModuleList(
            nn.Sequential(Conv2dNormActivation(inputs + skip, outputs, 1), Conv2dNormActivation(outputs, outputs, 3))
            for (inputs, outputs), skip in zip(pairwise(widths), (middle, fine), strict=True)
        )

    def forward(self, maps: list[Tensor]) -> Tensor:
        fine, middle, coarse = maps
        mixed = self.mix(coarse).view(len(coarse), *coarse.shape[2:], -1).permute(0, 3, 1, 2)
        merged = self.coarsest(torch.cat([coarse, mixed], 1))
        for layers, skip in zip(self.finer, (middle, fine), strict=True):
            merged = layers(torch.cat([F.interpolate(merged, skip.shape[2:], mode="bilinear"), skip], 1))
        return merged
