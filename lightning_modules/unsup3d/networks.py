"""The paper's networks, for 64 px. Each doubling of the image adds a level at the fine end. No layer has a bias."""

from itertools import pairwise

from torch import Tensor, nn

from oneview.kernels import SameConv2d

_CHANNELS_PER_GROUP = 4


def _norm(channels: int) -> nn.GroupNorm:
    return nn.GroupNorm(channels // _CHANNELS_PER_GROUP, channels)


def _halve(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 4, stride=2, padding=1, bias=False)


def _double(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.ConvTranspose2d(inputs, outputs, 4, stride=2, padding=1, bias=False), _norm(outputs), nn.ReLU(True)]


def _refine(inputs: int, outputs: int, side: int = 3) -> list[nn.Module]:
    return [SameConv2d(inputs, outputs, side), _norm(outputs), nn.ReLU(True)]


def _level_widths(width: int, size: int) -> list[int]:
    """The channels at half the image's size, and so on down to 4 x 4."""
    return [width] * (size // 64).bit_length() + [2 * width, 4 * width, 8 * width]


def _bottleneck(widths: list[int], code: int) -> list[nn.Module]:
    """From the image to a vector, and back to 4 x 4."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise([3, *widths[:-1]]):
        layers += [_halve(inputs, outputs), _norm(outputs), nn.LeakyReLU(0.2, True)]
    layers += [_halve(*widths[-2:]), nn.LeakyReLU(0.2, True), nn.Conv2d(widths[-1], code, 4, bias=False), nn.ReLU(True)]
    return [*layers, nn.ConvTranspose2d(code, widths[-1], 4, bias=False), nn.ReLU(True)]


def map_network(channels: int, width: int, finest: int, size: int) -> nn.Sequential:
    """Image -> (B, channels, size, size). It has no skip connections, as its output is in another view."""
    widths, finest = _level_widths(width, size), min(finest, width)
    layers = [*_bottleneck(widths, 4 * width), SameConv2d(widths[-1], widths[-1], 3), nn.ReLU(True)]
    for inputs, outputs in pairwise(reversed(widths)):
        layers += _double(inputs, outputs) + _refine(outputs, outputs)
    layers += [nn.Upsample(scale_factor=2), *_refine(width, finest), *_refine(finest, finest, 5)]
    return nn.Sequential(*layers, SameConv2d(finest, channels, 5))


def vector_network(outputs: int, width: int, size: int, normalized: bool = False) -> nn.Sequential:
    """Image -> (B, outputs) in [-1, 1]."""
    widths = _level_widths(width, size)
    hidden = [*(_halve(*pair) for pair in pairwise([3, *widths])), nn.Conv2d(widths[-1], widths[-1], 4, bias=False)]
    layers = nn.Sequential()
    for layer in hidden:
        layers.extend([layer, *[nn.BatchNorm2d(layer.out_channels)] * normalized, nn.ReLU(True)])
    last = SameConv2d(widths[-1], outputs, 1)
    if normalized:
        last.weight.data /= 4  # start near the canonical view
        for layer in hidden:
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    return layers.extend([last, nn.Tanh(), nn.Flatten()])


class ConfidenceNetwork(nn.Module):
    """Image -> sigma for the pixels (B, 2, S, S) and for the features (B, 2, S/4, S/4): direct, then mirrored."""

    def __init__(self, width: int, size: int, for_features: bool) -> None:
        super().__init__()
        widths = _level_widths(width, size)
        upward = [_double(*pair) for pair in pairwise([*reversed(widths), width])]
        self.trunk = nn.Sequential(*_bottleneck(widths, 2 * width), *(layer for up in upward[:-2] for layer in up))
        self.pixels = nn.Sequential(*upward[-2], *upward[-1], SameConv2d(width, 2, 5), nn.Softplus())
        self.features = nn.Sequential(SameConv2d(widths[1], 2, 3), nn.Softplus()) if for_features else None

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor | None]:
        shared = self.trunk(image)
        return self.pixels(shared).float(), None if self.features is None else self.features(shared).float()
