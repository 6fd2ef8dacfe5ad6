"""What lets the ShapeNet model learn in minutes. Neither part is the paper's, and both read only the image."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oneview.datamodules.shapenet.camera import FOCAL_LENGTH
from oneview.lightning_modules.meshrcnn.frustum import Frustums

_MARGIN = 1.08
_LEAST_REACH = 0.25  # of half the image
# With a box diagonal of 1, an outline reaches about this far from the middle, and no surface much further in depth.
_TYPICAL_RADIUS, _DEPTH_RADIUS = 0.51, 0.56
_DISTANCES = 1.0, 1.8  # a little beyond those of R2N2's cameras
_SUMMARY = 256


def zoomed(image: Tensor, side: int) -> tuple[Tensor, Frustums]:
    """The middle of images (B, 3, S, S) on black, as far as the object reaches and brightened, and its frustum.

    The outline's size tells the distance roughly, so the voxels need not cover every distance that there could be.
    """
    steps = (torch.arange(image.shape[-1], device=image.device) + 0.5) * 2 / image.shape[-1] - 1
    covered = image.amax(1) > 0.01
    reach, radius = (
        (covered * distance).amax((1, 2)).clamp(min=_LEAST_REACH)
        for distance in (steps.abs().maximum(steps.abs()[:, None]), steps.hypot(steps[:, None]))
    )
    across = ((torch.arange(2 * side, device=image.device) + 0.5) / side - 1) * _MARGIN * reach[:, None]
    grid = torch.stack(torch.broadcast_tensors(across[:, None], across[:, :, None]), 3)
    depth = (_TYPICAL_RADIUS * 2 * FOCAL_LENGTH / radius).clamp(*_DISTANCES)
    corner = _MARGIN * reach / (2 * FOCAL_LENGTH)
    low, high = (torch.stack([s * corner, s * corner, 1 / (depth + s * _DEPTH_RADIUS)], 1) for s in (-1, 1))
    middle = F.avg_pool2d(F.grid_sample(image, grid, align_corners=False), 2)
    return middle / middle.amax((1, 2, 3), keepdim=True).clamp(min=0.05), Frustums.between(low, high)


def _block(inputs: int, outputs: int, side: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, side, padding=side // 2, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True)
    )


class TopDown(nn.Module):
    """Merges three stages into one fine map. Depth needs the whole shape, so a dense layer mixes the coarsest one."""

    def __init__(self, channels: list[int], width: int, side: int) -> None:
        super().__init__()
        cells = (-(-side // 16)) ** 2
        self.mix = nn.Sequential(
            _block(channels[2], width, 1),
            nn.Flatten(),
            nn.Linear(width * cells, _SUMMARY),
            nn.ReLU(True),
            nn.Linear(_SUMMARY, width * cells),
        )
        widths = 2 * width, 3 * width // 2, width
        self.coarsest = _block(channels[2] + width, widths[0], 3)
        self.finer = nn.ModuleList(
            nn.Sequential(_block(coarse + skip, fine, 1), _block(fine, fine, 3))
            for (coarse, fine), skip in zip(pairwise(widths), channels[1::-1], strict=True)
        )

    def forward(self, maps: list[Tensor]) -> Tensor:
        mixed = self.mix(maps[2]).view(len(maps[2]), *maps[2].shape[2:], -1).permute(0, 3, 1, 2)
        merged = self.coarsest(torch.cat([maps[2], mixed], 1))
        for layers, skip in zip(self.finer, maps[1::-1], strict=True):
            merged = layers(torch.cat([F.interpolate(merged, skip.shape[2:], mode="bilinear"), skip], 1))
        return merged
