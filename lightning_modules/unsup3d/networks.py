"""The paper's networks, for 64 px. Each doubling of the image adds a level at the fine end. No layer has a bias."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oneview.kernels import GroupNorm
from oneview.lightning_modules.unsup3d.config import Unsup3DConfig
from oneview.lightning_modules.unsup3d.model import Autoencoder, Factors

_CHANNELS_PER_GROUP = 4
_COARSE_SIDE = 8
_START_ON_DOME = 1 / 20  # scales the depth network's last layer, whose noise would otherwise bury the dome


class PaperAutoencoder(Autoencoder):
    """One network for each of depth, albedo, view, light and confidence."""

    def __init__(self, config: Unsup3DConfig, size: int) -> None:
        super().__init__(config, size)
        width = config.width
        self.depth = map_network(1, width.depth, width.finest, size, is_depth=True)
        self.albedo = map_network(3, width.albedo, width.finest, size)
        self.view = vector_network(6, width.view, size)
        if config.light_model:
            self.light = vector_network(4, width.light, size)
        else:
            self.shading = map_network(1, width.albedo, width.finest, size)
        if config.confidence:
            self.confidence = ConfidenceNetwork(width.confidence, size, for_features=config.loss.feature > 0)

        self.unit_dome = nn.Buffer(unit_dome(size), persistent=False)
        self.dome = nn.Buffer(torch.tensor(float(config.dome)))  # stored, as the weights are relative to it
        self.detail_share = nn.Buffer(torch.ones(()), persistent=False)  # of depth; the schedule sets it
        self.register_load_state_dict_pre_hook(_default_to_no_dome)
        if config.dome:
            with torch.no_grad():
                self.depth[-1].get_parameter("weight").mul_(_START_ON_DOME)

    def factorize(self, image: Tensor) -> Factors:
        image = image.contiguous(memory_format=torch.channels_last)
        relief = self.depth(image).float()
        if self.training and self.config.coarse_depth_steps:
            coarse = resized(F.adaptive_avg_pool2d(relief, _COARSE_SIDE), relief.shape[-1])
            relief = torch.lerp(coarse, relief, self.detail_share)
        depth = self.to_depth(relief + self.dome * self.unit_dome)
        albedo = self.albedo(image).float().contiguous().tanh()
        view = self.to_view(self.view(image).float())
        sigmas = self.confidence(image) if self.config.confidence else (None, None)
        if not self.config.light_model:
            return Factors(depth, albedo, view, self.to_shading(self.shading(image)), *sigmas)
        strengths, slopes = self.light(image).float().split(2, 1)
        return Factors(depth, albedo, view, self.to_light(strengths, slopes), *sigmas)

    def follow_schedule(self, step: int, steps: int, warm_start: bool) -> None:
        """Keep depth coarse at first, or it takes up dark lines such as eyebrows before the albedo can, as creases."""
        coarse_steps = min(self.config.coarse_depth_steps, steps // 4)
        if coarse_steps and not warm_start:
            self.detail_share.fill_(min(max(step / coarse_steps - 1, 0), 1))


def unit_dome(size: int) -> Tensor:
    """Return (S, S) raw depth that bulges towards the camera, and is taller than it is wide."""
    squares = torch.linspace(-1, 1, size).square()
    return squares + squares[:, None] / 2


def resized(maps: Tensor, side: int) -> Tensor:
    return F.interpolate(maps, side, mode="bilinear", align_corners=False)


def _default_to_no_dome(model: nn.Module, weights: dict[str, Tensor], prefix: str, *_: object) -> None:
    """Complete the weights of a checkpoint of format 1, which has no dome."""
    weights.setdefault(f"{prefix}dome", torch.zeros(()))


def map_network(channels: int, width: int, finest: int, size: int, is_depth: bool = False) -> nn.Sequential:
    """Build image -> (B, channels, size, size). It has no skip connections, as its output is in another view."""
    widths = _level_widths(width, size)
    finest = min(finest, width)
    layers = [*_bottleneck(widths, code=4 * width), _same(widths[-1], widths[-1], 3), nn.ReLU(True)]
    for inputs, outputs in pairwise(reversed(widths)):
        layers += _double(inputs, outputs) + _refine(outputs, outputs, 3)
    layers += [nn.Upsample(scale_factor=2), *_refine(width, finest, 3), *_refine(finest, finest, 5)]
    last_layer = _Float32Conv2d if is_depth else _same
    return nn.Sequential(*layers, last_layer(finest, channels, 5))


def vector_network(outputs: int, width: int, size: int) -> nn.Sequential:
    """Build image -> (B, outputs) in [-1, 1]."""
    widths = _level_widths(width, size)
    layers = nn.Sequential()
    for inputs, channels in pairwise([3, *widths]):
        layers.extend([_halve(inputs, channels), nn.ReLU(True)])
    layers.extend([nn.Conv2d(widths[-1], widths[-1], 4, bias=False), nn.ReLU(True)])
    return layers.extend([_Float32Conv2d(widths[-1], outputs, 1), nn.Tanh(), nn.Flatten()])


class ConfidenceNetwork(nn.Module):
    """Image -> sigma for the pixels (B, 2, S, S) and for the features (B, 2, S/4, S/4): direct, then flipped."""

    def __init__(self, width: int, size: int, for_features: bool) -> None:
        super().__init__()
        widths = _level_widths(width, size)
        *to_quarter, to_half, to_full = (_double(*pair) for pair in pairwise([*reversed(widths), width]))
        self.trunk = nn.Sequential(*_bottleneck(widths, code=2 * width))
        for level in to_quarter:
            self.trunk.extend(level)
        self.pixels = nn.Sequential(*to_half, *to_full, _same(width, 2, 5), nn.Softplus())
        self.features = nn.Sequential(_same(widths[1], 2, 3), nn.Softplus()) if for_features else None

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor | None]:
        shared = self.trunk(image)
        return self.pixels(shared).float(), None if self.features is None else self.features(shared).float()


class _Float32Conv2d(nn.Conv2d):
    """A last layer that geometry reads. Rounding depth to bfloat16 would move its normals by degrees."""

    def __init__(self, inputs: int, outputs: int, kernel_size: int) -> None:
        super().__init__(inputs, outputs, kernel_size, padding=kernel_size // 2, bias=False)

    def forward(self, maps: Tensor) -> Tensor:
        with torch.autocast(maps.device.type, enabled=False):
            return super().forward(maps.to(self.weight.dtype))


def _level_widths(width: int, size: int) -> list[int]:
    """Return the channels at half the image's size, and so on down to 4 x 4."""
    return [width] * (size // 64).bit_length() + [2 * width, 4 * width, 8 * width]


def _bottleneck(widths: list[int], code: int) -> list[nn.Module]:
    """Return the layers from the image to a vector of `code` numbers, and back to 4 x 4."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise([3, *widths[:-1]]):
        layers += [_halve(inputs, outputs), _norm(outputs), nn.LeakyReLU(0.2, True)]
    layers += [_halve(widths[-2], widths[-1]), nn.LeakyReLU(0.2, True)]
    layers += [nn.Conv2d(widths[-1], code, 4, bias=False), nn.ReLU(True)]
    return [*layers, nn.ConvTranspose2d(code, widths[-1], 4, bias=False), nn.ReLU(True)]


def _norm(channels: int) -> nn.GroupNorm:
    return GroupNorm(channels // _CHANNELS_PER_GROUP, channels)


def _same(inputs: int, outputs: int, kernel_size: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel_size, padding=kernel_size // 2, bias=False)


def _halve(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 4, stride=2, padding=1, bias=False)


def _double(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.ConvTranspose2d(inputs, outputs, 4, stride=2, padding=1, bias=False), _norm(outputs), nn.ReLU(True)]


def _refine(inputs: int, outputs: int, kernel_size: int) -> list[nn.Module]:
    return [_same(inputs, outputs, kernel_size), _norm(outputs), nn.ReLU(True)]
