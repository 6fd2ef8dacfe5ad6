"""The template's maps, and the networks that read an image."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oneview.lightning_modules.unsup3d.config import Unsup3DConfig
from oneview.lightning_modules.unsup3d.networks import resized, unit_dome, vector_network

_DOME = 0.7  # the curvature that depth starts with. Turning a flat wall shows nothing, and a bowl would fit too


class Level(NamedTuple):
    side: int
    mean_rate: float  # how fast its mean learns
    change_rate: float  # and each of its changes


# Normals come from central differences, which cannot see a checkerboard, so depth's finest level has little freedom.
_DEPTH_LEVELS = Level(8, 1.5, 0.08), Level(16, 1.5, 0.1), Level(32, 0.75, 0.06), Level(64, 0.1, 0.0)
_ALBEDO_LEVELS = Level(8, 5, 0.15), Level(16, 5, 0.3), Level(32, 2.5, 0.4), Level(64, 1.25, 0.25)

# These are -1 for what mirroring an image negates.
_VIEW_SIGNS = [1, -1, -1, -1, 1, 1]
_LIGHT_SIGNS = [1, 1, -1, 1]
_LARGEST_CORRECTION = 0.25  # of the view's range


class Reading(NamedTuple):
    """Raw outputs, from -1 to 1."""

    view: Tensor  # (B, 6)
    light: Tensor  # (B, 4)
    blend: Tensor  # (B, depth's changes + albedo's)


class TemplateNetwork(nn.Module):
    def __init__(self, config: Unsup3DConfig, size: int) -> None:
        super().__init__()
        depth_changes = config.template.depth_changes
        albedo_changes = config.template.albedo_changes
        self.changes = [depth_changes, albedo_changes]
        self.depth = _BlendedMaps(_DOME * unit_dome(size)[None], depth_changes, _DEPTH_LEVELS, config.flip_depth)
        self.albedo = _BlendedMaps(torch.zeros(3, size, size), albedo_changes, _ALBEDO_LEVELS, config.flip_albedo)
        self.rough = _MirrorConsistent(_VIEW_SIGNS, config.template.rough_width, size)
        blend_signs = [int(config.flip_depth)] * depth_changes + [int(config.flip_albedo)] * albedo_changes
        self.reader = _MirrorConsistent(_VIEW_SIGNS + _LIGHT_SIGNS + blend_signs, config.template.width, size)
        self.spread = nn.BatchNorm1d(sum(self.changes), affine=False)  # so that it cannot give every image one blend
        # The schedule sets these: how much of the changes counts, and how much of depth's gradient.
        self.change_share = nn.Buffer(torch.ones(()))
        self.depth_share = nn.Buffer(torch.ones(()), persistent=False)

    def read(self, view: Tensor, align: Callable[[Tensor, Tensor], Tensor]) -> Reading:
        """Read the images once `align` has turned them to the front, given the raw mean depth and the raw `view`."""
        with torch.no_grad():
            mean_depth = self.depth(view.new_zeros(1, self.changes[0]))
            aligned = align(mean_depth, view)
        correction, light, blend = self.reader(aligned).split([6, 4, sum(self.changes)], 1)
        return Reading(view + _LARGEST_CORRECTION * correction, light, blend)

    def maps(self, blend: Tensor) -> tuple[Tensor, Tensor]:
        """Return the raw depth (B, 1, S, S) and albedo (B, 3, S, S) of a reading's blend."""
        depth_blend, albedo_blend = (self.change_share * self.spread(blend)).split(self.changes, 1)
        depth = self.depth(depth_blend)
        return torch.lerp(depth.detach(), depth, self.depth_share), self.albedo(albedo_blend)


class _BlendedMaps(nn.Module):
    """(B, changes) -> (B, C, S, S). The maps are pyramids, so that their coarse shape moves as fast as their detail."""

    def __init__(self, start: Tensor, changes: int, levels: Sequence[Level], symmetric: bool) -> None:
        """`start` is the (C, S, S) map at first."""
        super().__init__()
        self.start = nn.Buffer(start)
        self.rates = levels
        self.symmetric = symmetric
        # Each level holds the mean, and then the changes.
        self.levels = nn.ParameterList(torch.zeros(1 + changes, len(start), side, side) for side, _, _ in levels)

    def forward(self, blend: Tensor) -> Tensor:
        maps = blend.new_zeros(len(blend), len(self.start), 1, 1)
        with torch.autocast(blend.device.type, enabled=False):
            for level, (side, mean_rate, change_rate) in zip(self.levels, self.rates, strict=True):
                weights = F.pad(change_rate * blend, (1, 0), value=mean_rate)
                maps = resized(maps, side) + torch.tensordot(weights, level, 1)
        maps = self.start + resized(maps, self.start.shape[-1])
        return (maps + maps.flip(-1)) / 2 if self.symmetric else maps


class _MirrorConsistent(nn.Module):
    """Averages the answers for an image and its mirror image. A sign of 0 takes the image's own answer alone.

    Yaw then has to come from what is lopsided in an image, and cannot settle on one value for all.
    """

    def __init__(self, signs: list[int], width: int, size: int) -> None:
        super().__init__()
        self.network = _with_batch_norm(vector_network(len(signs), width, size))
        self.signs = nn.Buffer(torch.tensor(signs), persistent=False)

    def forward(self, image: Tensor) -> Tensor:
        both = torch.cat([image, image.flip(-1)]).contiguous(memory_format=torch.channels_last)
        direct, mirrored = self.network(both).float().chunk(2)
        return (direct + self.signs * mirrored) / (1 + self.signs.abs())


def _with_batch_norm(network: nn.Sequential) -> nn.Sequential:
    """Put batch norm after each hidden convolution of one of the paper's vector networks."""
    *hidden, last = (layer for layer in network if isinstance(layer, nn.Conv2d))
    last.weight.data /= 4  # start near the canonical view
    layers = nn.Sequential()
    for layer in network:
        layers.append(layer)
        if isinstance(layer, nn.Conv2d) and layer in hidden:
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            layers.append(nn.BatchNorm2d(layer.out_channels))
    return layers
