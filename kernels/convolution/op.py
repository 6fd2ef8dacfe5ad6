"""Convolutions that keep their input's size. Large ones on a CPU are done tile by tile: see `transforms.py`."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oneview.kernels.convolution.transforms import tile_step, transforms

# By the tiles' step. Enough tiles at once for fast products, and few enough to stay in the cache.
_TILES_AT_ONCE = {4: 256, 16: 48}
_FEWEST_CHANNELS, _FEWEST_PIXELS = {4: 128, 16: 48}, 4096  # below which the transforms cost more than they save


def _chunks(maps: Tensor, length: int, step: int) -> Iterator[Tensor]:
    """The tiles of (B, H, W, C), as views (length, length, images, rows, columns, C) of a few at a time."""
    tiles = maps.unfold(1, length, step).unfold(2, length, step).permute(4, 5, 0, 1, 2, 3)
    rows = max(_TILES_AT_ONCE[step] // tiles.shape[4], 1)
    for images in tiles.split(max(rows // tiles.shape[3], 1), 2):
        yield from images.tensor_split(max(round(tiles.shape[3] / rows), 1), 3)


def _padded(maps: Tensor, side: int) -> Tensor:
    return F.pad(maps.permute(0, 2, 3, 1), (0, 0, *[side // 2] * 4))


class _Tiled(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, maps: Tensor, weight: Tensor) -> Tensor:
        side, result = weight.shape[-1], maps.new_empty(len(maps), *maps.shape[2:], len(weight))
        (of_input, of_filter, of_output), step = transforms(side, maps.dtype), tile_step(side)
        filters, inputs = of_filter(weight.permute(2, 3, 1, 0)), _chunks(_padded(maps, side), step + side - 1, step)
        for tiles, out in zip(inputs, _chunks(result, step, step), strict=True):
            out.copy_(of_output.transposed(of_input(tiles) @ filters).view_as(out))
        context.save_for_backward(maps, weight, filters)
        return result.permute(0, 3, 1, 2).detach()  # a view could not be changed in place by the next layer

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None]:
        (maps, weight, filters), learns = context.saved_tensors, context.needs_input_grad[1]
        side, step = weight.shape[-1], tile_step(weight.shape[-1])
        (of_input, of_filter, of_output), padded = transforms(side, maps.dtype), _padded(maps, side)
        on_padded, on_filters = torch.zeros_like(padded), torch.zeros_like(filters)
        chunks = [_chunks(own, step + side - 1, step) for own in (padded, on_padded)]
        for tiles, sums, upstream in zip(*chunks, _chunks(gradient.permute(0, 2, 3, 1), step, step), strict=True):
            planes = of_output(upstream)
            if learns:
                on_filters.baddbmm_(of_input(tiles).mT, planes)
            on_tiles = of_input.transposed(planes @ filters.mT).view_as(sums)
            for quarter in product((slice(step), slice(step, None)), repeat=2):  # tiles overlap, but not these
                sums[quarter] += on_tiles[quarter]
        inner = slice(side // 2, -(side // 2))
        on_weight = of_filter.transposed(on_filters).view(side, side, *filters.shape[1:]) if learns else None
        return on_padded[:, inner, inner].permute(0, 3, 1, 2), None if on_weight is None else on_weight.permute(
            3, 2, 0, 1
        )


def same_conv2d(maps: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.conv2d` with a square filter of odd side, padded to keep the size."""
    (_, channels, side, _), (batch, _, height, width), step = weight.shape, maps.shape, tile_step(weight.shape[-1])
    channels *= 1 + (weight.requires_grad and torch.is_grad_enabled())  # the two gradients share a transform
    pays = 1 < side <= step and channels >= _FEWEST_CHANNELS[step] and batch * height * width >= _FEWEST_PIXELS
    plain_cpu = maps.is_cpu and not torch.is_autocast_enabled("cpu") and not torch.compiler.is_compiling()
    if not (plain_cpu and pays and height % step == width % step == 0 and maps.dtype.itemsize >= 4):
        return F.conv2d(maps, weight, bias, padding=side // 2)
    result = _Tiled.apply(maps, weight)
    return result if bias is None else result.add_(bias[:, None, None])


class SameConv2d(nn.Conv2d):
    """`same_conv2d` as a layer, with no bias."""

    def __init__(self, inputs: int, outputs: int, side: int) -> None:
        super().__init__(inputs, outputs, side, padding=side // 2, bias=False)

    def forward(self, maps: Tensor) -> Tensor:
        return same_conv2d(maps, self.weight)
