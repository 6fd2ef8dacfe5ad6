"""Additions to the paper's networks that let a run of minutes find the right shape. They use no labels."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oneview.lightning_modules.unsup3d.networks import vector_network

# For each level of a pyramid, its side, and how fast its mean and each of its changes learn. Normals come from
# central differences, which cannot see a checkerboard, so depth has little freedom at the finest level.
DEPTH_LEVELS = ((8, 1.5, 0.2), (16, 1.5, 0.15), (32, 0.75, 0.04), (64, 0.1, 0.0))
ALBEDO_LEVELS = ((8, 5, 0.5), (16, 5, 0.5), (32, 2.5, 0.4), (64, 1.25, 0.25))

# Shares of the run. The means go first, or albedo's changes would explain the shading before the light is learnt.
_CHANGES_FROM, _CHANGES_WHOLE = 0.15, 0.3
_FIXED_STATISTICS_FROM = 0.3  # a batch's own statistics jitter the view by more than its final error


class Template(nn.Module):
    """Image -> (B, C, S, S): a learnt mean map plus a blend of learnt changes, in place of a deep decoder.

    A decoder takes thousands of steps to draw even the mean face, and until then the view has nothing to align to.
    The maps are pyramids, so that their coarse shape moves as fast as their detail.
    """

    def __init__(self, start: Tensor, width: int, levels: Sequence[tuple[int, float, float]], symmetric: bool) -> None:
        """`start` is the (C, S, S) map at first. There are twice `width` changes."""
        super().__init__()
        self.start, self.rates, self.symmetric = nn.Buffer(start), levels, symmetric
        self.change_share = nn.Buffer(torch.ones(()))
        changes = 2 * width
        self.encoder = vector_network(changes, width, start.shape[-1], normalized=True)
        self.encoder.append(nn.BatchNorm1d(changes, affine=False))  # so that it cannot give every image one blend
        self.levels = nn.ParameterList(torch.zeros(1 + changes, len(start), side, side) for side, *_ in levels)

    def forward(self, image: Tensor) -> Tensor:
        blend = self.change_share * self.encoder(image).float()
        maps = blend.new_zeros(len(image), len(self.start), 1, 1)
        with torch.autocast(image.device.type, enabled=False):
            for level, (side, mean_rate, change_rate) in zip(self.levels, self.rates, strict=True):
                weights = F.pad(change_rate * blend, (1, 0), value=mean_rate)
                maps = _resized(maps, side) + torch.tensordot(weights, level, 1)
        maps = self.start + _resized(maps, image.shape[-1])
        return (maps + maps.flip(-1)) / 2 if self.symmetric else maps


def follow_schedule(model: nn.Module, progress: float) -> None:
    """Set the aids for a training step, `progress` of the way through the run."""
    model.train(progress < _FIXED_STATISTICS_FROM)  # which also ends the coarse confidence
    for part in model.children():
        if isinstance(part, Template):
            part.change_share.fill_(min(max((progress - _CHANGES_FROM) / (_CHANGES_WHOLE - _CHANGES_FROM), 0), 1))


def _resized(maps: Tensor, side: int) -> Tensor:
    return F.interpolate(maps, side, mode="bilinear", align_corners=False)


def dome(size: int) -> Tensor:
    """(1, S, S) raw depth that bulges towards the camera. Turning a flat wall shows nothing, and a bowl fits too."""
    squares = torch.linspace(-1, 1, size).square()
    return 0.7 * (squares + squares[:, None] / 2)[None]


class MirrorConsistent(nn.Module):
    """Averages the answers for an image and its mirror image. `signs` are -1 for outputs that mirroring negates.

    Yaw then has to come from what is lopsided in an image, and cannot settle on one value for all.
    """

    def __init__(self, network: nn.Module, signs: list[float]) -> None:
        super().__init__()
        self.network, self.signs = network, nn.Buffer(torch.tensor(signs), persistent=False)

    def forward(self, image: Tensor) -> Tensor:
        both = torch.cat([image, image.flip(-1)]).contiguous(memory_format=torch.channels_last)
        direct, mirrored = self.network(both).float().chunk(2)
        return (direct + self.signs * mirrored) / 2


def coarsened(sigma: Tensor) -> Tensor:
    """Sigma at 8 x 8. At full size it soon discounts the eyes and mouth, which are what the view is learnt from."""
    return _resized(F.adaptive_avg_pool2d(sigma, 8), sigma.shape[-1])
