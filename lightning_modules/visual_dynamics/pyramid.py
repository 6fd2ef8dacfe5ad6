"""The paper's network, and its ablation without cross convolution."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oneview.errors import InputError
from oneview.kernels import SameConv2d
from oneview.lightning_modules.visual_dynamics.config import PyramidConfig
from oneview.lightning_modules.visual_dynamics.network import Network, block, cross_convolve, shuffle_colors

_OUTPUT_SCALE = 0.1  # most of a difference image is zero, so a new decoder starts near that
_DIFFERENCE_GAIN = 4
_FIRST_LOG_VARIANCE = -6


class PyramidNetwork(Network):
    def __init__(self, config: PyramidConfig, size: int, extra_channels: int = 0) -> None:
        """`extra_channels` join the segments at the motion decoder's input."""
        super().__init__()
        if config.kernel % 2 == 0:
            raise InputError(f"model.pyramid.kernel must be odd, got {config.kernel}")
        self.config = config
        channels = config.scales * config.segments
        width = config.decoder_width
        self.latent = channels * config.kernel**2
        self.image_encoders = nn.ModuleList(
            _image_encoder(config.image_width, config.segments) for _ in range(config.scales)
        )
        self.motion_encoder = _motion_encoder(config.motion_width, channels, config.kernel, size)
        if config.head_start:
            _give_head_start(self.motion_encoder)
        self.kernel_decoder = nn.Sequential(
            block(channels, channels, 5),
            nn.Conv2d(channels, channels, 5, padding=2, bias=False),
            nn.BatchNorm2d(channels),
        )
        self.widen = nn.Sequential(
            SameConv2d(channels + extra_channels, width, 9), nn.BatchNorm2d(width), nn.ReLU(True)
        )
        # The maps are half the frame's size, so each place gives four pixels.
        self.motion_decoder = nn.Sequential(block(width, width, 1), nn.Conv2d(width, 12, 1), nn.PixelShuffle(2))

    def encode_motion(self, first: Tensor, second: Tensor) -> Tensor:
        both = torch.stack([first, second], 1) - 0.5  # (B, 2, 3, S, S)
        if self.training and self.config.shuffle_colors:
            both = shuffle_colors(both)
        return self.motion_encoder(both.flatten(1, 2).contiguous(memory_format=torch.channels_last))

    def encode_image(self, first: Tensor) -> list[Tensor]:
        """Return the segments (B, C, H, W) of the frame at twice its size, at its size, at half its size, and so on."""
        centred = first.contiguous(memory_format=torch.channels_last) - 0.5
        segments = []
        for level, encoder in enumerate(self.image_encoders):
            scaled = F.interpolate(centred, scale_factor=2.0 ** (1 - level), mode="bilinear", antialias=level > 1)
            segments.append(encoder(scaled))
        return segments

    def decode_kernels(self, code: Tensor) -> Tensor:
        """Return (B, scales x C, k, k)."""
        return self.kernel_decoder(code.unflatten(1, (-1, self.config.kernel, self.config.kernel)))

    def move(self, first: Tensor, segments: list[Tensor], kernels: Tensor) -> Tensor:
        by_scale = zip(segments, kernels.chunk(len(segments), 1), strict=True)
        return self.decode_difference([cross_convolve(maps, scale_kernels) for maps, scale_kernels in by_scale])

    def decode_difference(self, maps: list[Tensor]) -> Tensor:
        stacked = torch.cat([F.interpolate(level, maps[0].shape[-2:]) for level in maps], 1)
        hidden = self.widen(stacked.contiguous(memory_format=torch.channels_last))
        return _OUTPUT_SCALE * self.motion_decoder(hidden).float()

    def segments_and_kernels(self, segments: list[Tensor], code: Tensor) -> list[tuple[Tensor, Tensor | None]]:
        return list(zip(segments, self.decode_kernels(code).chunk(len(segments), 1), strict=True))


class ConcatenatedNetwork(PyramidNetwork):
    """What would be the kernels joins the segments as constant maps."""

    variant = "the pyramid without cross convolution (model.network=concatenated)"

    def __init__(self, config: PyramidConfig, size: int) -> None:
        super().__init__(config, size, extra_channels=config.segments)
        self.code_maps = nn.Linear(self.latent, config.segments)

    def move(self, first: Tensor, segments: list[Tensor], kernels: Tensor) -> Tensor:
        return self.decode_difference([*segments, self.code_maps(kernels.flatten(1))[..., None, None]])

    def segments_and_kernels(self, segments: list[Tensor], code: Tensor) -> list[tuple[Tensor, Tensor | None]]:
        return [(maps, None) for maps in segments]


def _image_encoder(width: int, segments: int) -> nn.Sequential:
    """Build image -> segments at a quarter of its size."""
    return nn.Sequential(
        block(3, width, 5),
        nn.MaxPool2d(2),
        block(width, width, 5),
        block(width, width, 5),
        nn.MaxPool2d(2),
        block(width, segments, 5),
    )


def _motion_encoder(width: int, channels: int, kernel_size: int, size: int) -> nn.Sequential:
    """Build two frames -> 8 x 8 -> (2 x channels, kernel_size, kernel_size), flattened."""
    widths = [6, 3 * width, 3 * width, 4 * width, 4 * width, 8 * width, 8 * width]
    pools = size // 32, 1, 2, 1, 2, 1
    layers = nn.Sequential()
    for (inputs, outputs), pool in zip(pairwise(widths), pools, strict=True):
        layers.append(block(inputs, outputs, 5))
        if pool > 1:
            layers.append(nn.MaxPool2d(pool))
    return layers.extend([nn.Conv2d(widths[-1], 2 * channels, 9 - kernel_size), nn.Flatten()])


@torch.no_grad()
def _give_head_start(motion_encoder: nn.Sequential) -> None:
    """Change a new encoder's weights, so that its code describes motion before the KL term can silence it."""
    first_layer, *_, last_layer = (layer for layer in motion_encoder.modules() if isinstance(layer, nn.Conv2d))
    # a x first + b x second becomes a x first + gain x b x (second - first).
    on_first, on_second = first_layer.weight.chunk(2, 1)
    on_second *= _DIFFERENCE_GAIN
    on_first -= on_second
    _, log_variance_bias = last_layer.get_parameter("bias").chunk(2)
    log_variance_bias += _FIRST_LOG_VARIANCE
