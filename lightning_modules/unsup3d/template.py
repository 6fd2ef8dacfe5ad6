"""Networks that find the right shape in a run of minutes. They are not the paper's, and use no labels.

A deep decoder takes thousands of steps to draw even the mean face, and until then the view has nothing to align to.
Here depth and albedo are a learnt mean plus a blend of learnt changes. One small network guesses the view, and a
second reads everything else, and a correction to that guess, from the image turned to the front.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oneview.lightning_modules.unsup3d.config import Unsup3DConfig
from oneview.lightning_modules.unsup3d.networks import vector_network

# For each level of a pyramid, its side, and how fast its mean and each of its changes learn. Normals come from
# central differences, which cannot see a checkerboard, so depth has little freedom at the finest level.
_DEPTH_LEVELS = ((8, 1.5, 0.08), (16, 1.5, 0.1), (32, 0.75, 0.06), (64, 0.1, 0.0))
_ALBEDO_LEVELS = ((8, 5, 0.15), (16, 5, 0.3), (32, 2.5, 0.4), (64, 1.25, 0.25))

# -1 for what mirroring an image negates.
_VIEW_SIGNS, _LIGHT_SIGNS = [1, -1, -1, -1, 1, 1], [1, 1, -1, 1]
_LARGEST_CORRECTION = 0.25  # of the view's range
# Of the view, light and blend. The reader expects the first view to fall short, so a whole second step overshoots.
_SECOND_READING_SHARES = 0.25, 0.5, 0.5

# Shares of the run. The means go first, or albedo's changes would explain the shading before the light is learnt.
_CHANGES_FROM, _CHANGES_WHOLE = 0.15, 0.3
_FIXED_STATISTICS_FROM = 0.3  # a batch's own statistics jitter the view by more than its final error
_LONGEST_SCHEDULE = 3000  # steps. A longer run starts no more slowly than one of this length


class _Template(nn.Module):
    """(B, changes) -> (B, C, S, S). The maps are pyramids, so that their coarse shape moves as fast as their detail."""

    def __init__(
        self, start: Tensor, changes: int, levels: Sequence[tuple[int, float, float]], symmetric: bool
    ) -> None:
        """`start` is the (C, S, S) map at first."""
        super().__init__()
        self.start, self.rates, self.symmetric = nn.Buffer(start), levels, symmetric
        self.levels = nn.ParameterList(torch.zeros(1 + changes, len(start), side, side) for side, *_ in levels)

    def forward(self, blend: Tensor) -> Tensor:
        maps = blend.new_zeros(len(blend), len(self.start), 1, 1)
        with torch.autocast(blend.device.type, enabled=False):
            for level, (side, mean_rate, change_rate) in zip(self.levels, self.rates, strict=True):
                weights = F.pad(change_rate * blend, (1, 0), value=mean_rate)
                maps = _resized(maps, side) + torch.tensordot(weights, level, 1)
        maps = self.start + _resized(maps, self.start.shape[-1])
        return (maps + maps.flip(-1)) / 2 if self.symmetric else maps


class _MirrorConsistent(nn.Module):
    """Averages the answers for an image and its mirror image. A sign of 0 takes the image's own answer alone.

    Yaw then has to come from what is lopsided in an image, and cannot settle on one value for all.
    """

    def __init__(self, signs: list[int], width: int, size: int) -> None:
        super().__init__()
        self.network = vector_network(len(signs), width, size, normalized=True)
        self.signs = nn.Buffer(torch.tensor(signs), persistent=False)

    def forward(self, image: Tensor) -> Tensor:
        both = torch.cat([image, image.flip(-1)]).contiguous(memory_format=torch.channels_last)
        direct, mirrored = self.network(both).float().chunk(2)
        return (direct + self.signs * mirrored) / (1 + self.signs.abs())


class TemplateNetwork(nn.Module):
    def __init__(self, config: Unsup3DConfig, size: int) -> None:
        super().__init__()
        own = config.template
        self.changes = [own.depth_changes, own.albedo_changes]
        self.depth = _Template(_dome(size), own.depth_changes, _DEPTH_LEVELS, config.flip_depth)
        self.albedo = _Template(torch.zeros(3, size, size), own.albedo_changes, _ALBEDO_LEVELS, config.flip_albedo)
        self.rough = _MirrorConsistent(_VIEW_SIGNS, own.rough_width, size)
        blend_signs = [int(config.flip_depth)] * own.depth_changes + [int(config.flip_albedo)] * own.albedo_changes
        self.reader = _MirrorConsistent(_VIEW_SIGNS + _LIGHT_SIGNS + blend_signs, own.width, size)
        self.spread = nn.BatchNorm1d(sum(self.changes), affine=False)  # so that it cannot give every image one blend
        self.change_share, self.depth_share = nn.Buffer(torch.ones(())), nn.Buffer(torch.ones(()), persistent=False)
        self.dome_until = own.dome_until

    def forward(self, image: Tensor, align: Callable[..., Tensor], reread: bool) -> tuple[Tensor, ...]:
        """Depth, albedo, view and light, as the paper's networks give them. `align` takes an image, depth and view."""

        def read(view: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            with torch.no_grad():
                aligned = align(image, self.depth(view.new_zeros(1, self.changes[0])), view)
            correction, light, blend = self.reader(aligned).split([6, 4, sum(self.changes)], 1)
            return view + _LARGEST_CORRECTION * correction, light, blend

        view, light, blend = read(self.rough(image))
        if reread:
            view, light, blend = map(torch.lerp, (view, light, blend), read(view), _SECOND_READING_SHARES)
        depth_blend, albedo_blend = (self.change_share * self.spread(blend)).split(self.changes, 1)
        depth = self.depth(depth_blend)
        depth = torch.lerp(depth.detach(), depth, self.depth_share)
        return depth, self.albedo(albedo_blend), view, light


def follow_schedule(model: nn.Module, step: int, steps: int) -> None:
    """Set a model for one of a run's training steps."""
    progress = step / min(steps, _LONGEST_SCHEDULE)
    model.train(progress < _FIXED_STATISTICS_FROM)  # which also ends the coarse confidence
    for part in model.children():
        if isinstance(part, TemplateNetwork):
            part.change_share.fill_(min(max((progress - _CHANGES_FROM) / (_CHANGES_WHOLE - _CHANGES_FROM), 0), 1))
            part.depth_share.fill_(progress >= part.dome_until)


def coarsened(sigma: Tensor) -> Tensor:
    """Sigma at 8 x 8. At full size it soon discounts the eyes and mouth, which are what the view is learnt from."""
    return _resized(F.adaptive_avg_pool2d(sigma, 8), sigma.shape[-1])


def _resized(maps: Tensor, side: int) -> Tensor:
    return F.interpolate(maps, side, mode="bilinear", align_corners=False)


def _dome(size: int) -> Tensor:
    """(1, S, S) raw depth that bulges towards the camera. Turning a flat wall shows nothing, and a bowl fits too."""
    squares = torch.linspace(-1, 1, size).square()
    return 0.7 * (squares + squares[:, None] / 2)[None]
