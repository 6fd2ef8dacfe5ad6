"""The paper's network."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oneview.errors import InputError
from oneview.lightning_modules.visual_dynamics.config import PyramidConfig
from oneview.lightning_modules.visual_dynamics.network import Network, block, cross_convolve

_OUTPUT_SCALE = 0.1  # most of a difference image is zero, so a new decoder starts near that


def _image_encoder(width: int, segments: int) -> nn.Sequential:
    """Maps at a quarter of its input's size."""
    first, second, third, last = (block(*pair, 5) for pair in pairwise([3, width, width, width, segments]))
    return nn.Sequential(first, nn.MaxPool2d(2), second, third, nn.MaxPool2d(2), last)


def _motion_encoder(width: int, channels: int, kernel: int, size: int) -> nn.Sequential:
    """Two frames -> 8 x 8 -> (2 x channels, kernel, kernel)."""
    widths, pools = [6, *(factor * width for factor in (3, 3, 4, 4, 8, 8))], (size // 32, 1, 2, 1, 2, 1)
    layers = nn.Sequential()
    for pair, pool in zip(pairwise(widths), pools, strict=True):
        layers.extend([block(*pair, 5), *[nn.MaxPool2d(pool)] * (pool > 1)])
    return layers.extend([nn.Conv2d(widths[-1], 2 * channels, 9 - kernel), nn.Flatten()])


class PyramidNetwork(Network):
    def __init__(self, config: PyramidConfig, size: int, cross_convolution: bool) -> None:
        super().__init__()
        if config.kernel % 2 == 0:
            raise InputError(f"model.pyramid.kernel must be odd, got {config.kernel}")
        self.config = config
        channels, width = config.scales * config.segments, config.decoder_width
        self.latent = channels * config.kernel**2
        self.image_encoders = nn.ModuleList(
            _image_encoder(config.image_width, config.segments) for _ in range(config.scales)
        )
        self.motion_encoder = _motion_encoder(config.motion_width, channels, config.kernel, size)
        self.kernel_decoder = nn.Sequential(
            block(channels, channels, 5),
            nn.Conv2d(channels, channels, 5, padding=2, bias=False),
            nn.BatchNorm2d(channels),
        )
        self.widen = block(channels if cross_convolution else channels + config.segments, width, 9)
        # The maps are half the frame's size, so each place gives four pixels.
        self.motion_decoder = nn.Sequential(block(width, width, 1), nn.Conv2d(width, 12, 1), nn.PixelShuffle(2))
        self.code_maps = None if cross_convolution else nn.Linear(self.latent, config.segments)

    def encode_motion(self, first: Tensor, second: Tensor) -> Tensor:
        return self.motion_encoder(torch.cat([first, second], 1).contiguous(memory_format=torch.channels_last) - 0.5)

    def encode_image(self, first: Tensor) -> list[Tensor]:
        centred = first.contiguous(memory_format=torch.channels_last) - 0.5
        return [
            encoder(F.interpolate(centred, scale_factor=2.0 ** (1 - level), mode="bilinear", antialias=level > 1))
            for level, encoder in enumerate(self.image_encoders)
        ]

    def _kernels(self, code: Tensor) -> Tensor:
        return self.kernel_decoder(code.unflatten(1, (-1, self.config.kernel, self.config.kernel)))

    def decode(self, first: Tensor, encoded: list[Tensor], code: Tensor) -> Tensor:
        if self.code_maps is None:
            maps = list(map(cross_convolve, encoded, self._kernels(code).chunk(len(encoded), 1)))
        else:  # what would be the kernels joins the segments as constant maps
            maps = [*encoded, self.code_maps(self._kernels(code).flatten(1))[..., None, None]]
        stacked = torch.cat([F.interpolate(level, encoded[0].shape[-2:]) for level in maps], 1)
        hidden = self.widen(stacked.contiguous(memory_format=torch.channels_last))
        return _OUTPUT_SCALE * self.motion_decoder(hidden).float()

    def segments_and_kernels(self, encoded: list[Tensor], code: Tensor) -> list[tuple[Tensor, Tensor | None]]:
        kernels = self._kernels(code).chunk(len(encoded), 1) if self.code_maps is None else [None] * len(encoded)
        return list(zip(encoded, kernels, strict=True))
