"""What both networks share. Frames are (B, 3, S, S) in [0, 1], and codes are (B, latent)."""

from torch import Tensor, nn
from torch.nn import functional as F

from oneview.kernels import SameConv2d


def cross_convolve(maps: Tensor, kernels: Tensor) -> Tensor:
    """Correlate each of the maps (..., B, C, H, W) with its own one of the kernels (B, C, h, w), whose sides are odd.

    Outside a map is zero. A 1 that is one entry right of a kernel's middle moves the map one pixel left.
    """
    grouped, (height, width) = kernels.flatten(0, 1)[:, None], kernels.shape[-2:]
    stacked = maps.reshape(-1, len(grouped), *maps.shape[-2:])
    return F.conv2d(stacked, grouped, padding=(height // 2, width // 2), groups=len(grouped)).reshape(maps.shape)


def block(inputs: int, outputs: int, side: int, stride: int = 1) -> nn.Sequential:
    convolution = (
        SameConv2d(inputs, outputs, side)
        if stride == 1
        else nn.Conv2d(inputs, outputs, side, stride, padding=(side - 1) // 2, bias=False)
    )
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(True))


class Network(nn.Module):
    latent: int
    motion_encoder: nn.Module

    def encode_motion(self, first: Tensor, second: Tensor) -> Tensor:
        """(B, 2 x latent): the code's mean, then its log-variance."""
        raise NotImplementedError

    def encode_image(self, first: Tensor) -> list[Tensor]:
        """All that does not depend on the code, so that sampling many futures does this once."""
        raise NotImplementedError

    def decode(self, first: Tensor, encoded: list[Tensor], code: Tensor) -> Tensor:
        """The difference image."""
        raise NotImplementedError

    def segments_and_kernels(self, encoded: list[Tensor], code: Tensor) -> list[tuple[Tensor, Tensor | None]]:
        """For pictures: at each scale, the segments (B, C, H, W) and their kernels (B, C, k, k) or None."""
        raise NotImplementedError
