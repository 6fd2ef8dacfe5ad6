"""The interface of the networks, and cross convolution.

Frames are (B, 3, S, S) in [0, 1], and codes are (B, latent).
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import Conv2dNormActivation


def cross_convolve(maps: Tensor, kernels: Tensor) -> Tensor:
    """Correlate each of the maps (..., B, C, H, W) with its own one of the kernels (B, C, h, w), whose sides are odd.

    Outside a map is zero. A 1 that is one entry right of a kernel's middle moves the map one pixel left.
    """
    height, width = kernels.shape[-2:]
    filters = kernels.flatten(0, 1)[:, None]  # (B x C, 1, h, w): each sample's segment is a group of its own
    stacked = maps.reshape(-1, len(filters), *maps.shape[-2:])
    return F.conv2d(stacked, filters, padding=(height // 2, width // 2), groups=len(filters)).reshape(maps.shape)


def shuffle_colors(pairs: Tensor) -> Tensor:
    """Put the colour channels of each pair of frames (B, 2, 3, S, S) in a random order.

    A motion encoder that sees these cannot say "the red thing moves up", which would mean nothing for another frame.
    """
    channel_order = torch.rand(len(pairs), 1, 3, 1, 1, device=pairs.device).argsort(2)
    return pairs.take_along_dim(channel_order, 2)


def block(inputs: int, outputs: int, kernel_size: int, stride: int = 1) -> nn.Sequential:
    """Return a convolution, batch norm and ReLU."""
    return Conv2dNormActivation(inputs, outputs, kernel_size, stride)


class Network(nn.Module):
    variant: str | None = None  # what it is, if it is not the paper's
    latent: int
    motion_encoder: nn.Module

    def encode_motion(self, first: Tensor, second: Tensor) -> Tensor:
        """Return (B, 2 x latent): the code's mean, then its log-variance."""
        raise NotImplementedError

    def encode_image(self, first: Tensor) -> list[Tensor]:
        """Return the segments, and all else that does not depend on the code, so that sampling does this once."""
        raise NotImplementedError

    def decode_kernels(self, code: Tensor) -> Tensor:
        """Return a kernel for each segment, in the form that `move` takes."""
        raise NotImplementedError

    def move(self, first: Tensor, segments: list[Tensor], kernels: Tensor) -> Tensor:
        """Cross-convolve the segments with their kernels, and decode the difference image (B, 3, S, S) from them."""
        raise NotImplementedError

    def segments_and_kernels(self, segments: list[Tensor], code: Tensor) -> list[tuple[Tensor, Tensor | None]]:
        """Return for pictures, at each scale, the segments (B, C, H, W) and their kernels (B, C, k, k) or None."""
        raise NotImplementedError
