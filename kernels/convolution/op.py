"""`SameConv2d`: a convolution that keeps its input's size, and uses `fourier.py` for 9 x 9 filters on a CPU."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oneview.kernels.convolution.fourier import INPUT_TILE, KERNEL_SIZE, OUTPUT_TILE, transforms

_PADDING = KERNEL_SIZE // 2
_TILES_PER_CHUNK = 48  # enough for fast matrix products, and few enough to stay in the cache

# Below these, the transforms cost more than they save.
_MIN_PIXELS = 4096
_MIN_CHANNELS = 48
_MIN_CHANNELS_IN_TRAINING = 24  # lower, because the two gradients share a transform


class SameConv2d(nn.Conv2d):
    """A convolution with no bias that keeps the height and width of its input.

    A large 9 x 9 layer on a CPU goes through the Fourier transform, if the height and width are multiples of 16. It
    then has no second derivatives. In every other case, and under autocast, this is `nn.Conv2d`.

    Args:
        inputs: The number of input channels.
        outputs: The number of output channels.
        side: The kernel size, which must be odd.
    """

    def __init__(self, inputs: int, outputs: int, side: int) -> None:
        super().__init__(inputs, outputs, side, padding=side // 2, bias=False)

    def forward(self, maps: Tensor) -> Tensor:
        if self._fourier_is_faster(maps):
            return _FourierConvolution.apply(maps, self.weight)
        return super().forward(maps)

    def _fourier_is_faster(self, maps: Tensor) -> bool:
        if self.kernel_size != (KERNEL_SIZE, KERNEL_SIZE) or not maps.is_cpu or maps.ndim != 4:
            return False
        if maps.dtype not in (torch.float32, torch.float64):
            return False
        if torch.is_autocast_enabled("cpu") or torch.compiler.is_compiling():
            return False
        batch, _, height, width = maps.shape
        if height % OUTPUT_TILE or width % OUTPUT_TILE:
            return False
        is_learning = self.weight.requires_grad and torch.is_grad_enabled()
        min_channels = _MIN_CHANNELS_IN_TRAINING if is_learning else _MIN_CHANNELS
        return self.in_channels >= min_channels and batch * height * width >= _MIN_PIXELS


class _FourierConvolution(torch.autograd.Function):
    """Works with the channels last, so that each plane's product is one dense matrix product."""

    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu")
    def forward(ctx: Any, maps: Tensor, weight: Tensor) -> Tensor:
        input_transform, filter_transform, output_transform = transforms(maps.dtype)
        batch, _, height, width = maps.shape
        filter_planes = filter_transform(weight.permute(2, 3, 1, 0))  # (planes, inputs, outputs)
        output = maps.new_empty(batch, height, width, len(weight))

        input_chunks = _tile_chunks(_pad_channels_last(maps), INPUT_TILE)
        for input_tiles, output_tiles in zip(input_chunks, _tile_chunks(output, OUTPUT_TILE), strict=True):
            output_planes = input_transform(input_tiles) @ filter_planes  # (planes, tiles, outputs)
            output_tiles.copy_(output_transform.transposed(output_planes).view_as(output_tiles))
        ctx.save_for_backward(maps, filter_planes)
        return output.permute(0, 3, 1, 2).detach()  # the next layer could not change a view in place

    @staticmethod
    @torch.amp.custom_bwd(device_type="cpu")
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor, Tensor | None]:
        maps, filter_planes = ctx.saved_tensors
        input_transform, filter_transform, output_transform = transforms(maps.dtype)
        batch, channels, height, width = maps.shape
        needs_grad_weight = ctx.needs_input_grad[1]
        if needs_grad_weight:
            input_chunks = _tile_chunks(_pad_channels_last(maps), INPUT_TILE)
            grad_filter_planes = torch.zeros_like(filter_planes)
        grad_padded = maps.new_zeros(batch, height + 2 * _PADDING, width + 2 * _PADDING, channels)

        upstream_chunks = _tile_chunks(grad_output.permute(0, 2, 3, 1), OUTPUT_TILE)
        for upstream_tiles, grad_tiles in zip(upstream_chunks, _tile_chunks(grad_padded, INPUT_TILE), strict=True):
            grad_planes = output_transform(upstream_tiles)  # (planes, tiles, outputs)
            if needs_grad_weight:
                grad_filter_planes.baddbmm_(input_transform(next(input_chunks)).mT, grad_planes)
            contribution = input_transform.transposed(grad_planes @ filter_planes.mT).view_as(grad_tiles)
            # Neighbouring input tiles overlap in memory, but the same quarters of them do not.
            for quarter in product((slice(OUTPUT_TILE), slice(OUTPUT_TILE, None)), repeat=2):
                grad_tiles[quarter] += contribution[quarter]

        grad_maps = grad_padded[:, _PADDING:-_PADDING, _PADDING:-_PADDING].permute(0, 3, 1, 2)
        if not needs_grad_weight:
            return grad_maps, None
        grad_weight = filter_transform.transposed(grad_filter_planes).view(KERNEL_SIZE, KERNEL_SIZE, channels, -1)
        return grad_maps, grad_weight.permute(3, 2, 0, 1)


def _pad_channels_last(maps: Tensor) -> Tensor:
    """Turn (B, C, H, W) into (B, H + 8, W + 8, C), with zeros around."""
    return F.pad(maps.permute(0, 2, 3, 1), (0, 0, _PADDING, _PADDING, _PADDING, _PADDING))


def _tile_chunks(maps: Tensor, size: int) -> Iterator[Tensor]:
    """Yield the tiles of (B, H, W, C) a few at a time, as views (size, size, images, rows, columns, C)."""
    tiles = maps.unfold(1, size, OUTPUT_TILE).unfold(2, size, OUTPUT_TILE)  # (B, rows, columns, C, size, size)
    _, rows, columns, *_ = tiles.shape
    rows_per_chunk = max(_TILES_PER_CHUNK // columns, 1)
    images_per_chunk = max(rows_per_chunk // rows, 1)
    chunks_per_image = max(round(rows / rows_per_chunk), 1)
    for images in tiles.permute(4, 5, 0, 1, 2, 3).split(images_per_chunk, dim=2):
        yield from images.tensor_split(chunks_per_image, dim=3)
