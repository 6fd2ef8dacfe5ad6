"""Convolution by Fourier transforms of overlapping tiles, written as real matrix products.

A k x k filter costs k^2 multiplications for each pixel and pair of channels, and this costs 3 to 4. The transforms are
dense products with small matrices, so the whole runs at the speed of BLAS, with the channels last throughout.
"""

import math
from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_STEP = 16  # the side of an output tile
_TILES_AT_ONCE = 48  # enough for fast products, and few enough to stay in the cache
_FEWEST_TILES, _FEWEST_CHANNELS = 32, 32  # below which the transforms cost more than they save


class _Transform(NamedTuple):
    """A real transform along the rows, and then a complex one along the columns."""

    first: Tensor  # (frequencies x 2, length)
    second: Tensor  # (3 x tile, 2 x length)

    def __call__(self, tiles: Tensor) -> Tensor:
        """(length, length, ..., C) -> (planes, N, C)."""
        rows = (self.first @ tiles.reshape(len(tiles), -1)).view(len(self.first) // 2, self.second.shape[1], -1)
        planes = torch.bmm(self.second.expand(len(rows), -1, -1), rows)
        return planes.view(len(rows) * len(self.second), -1, tiles.shape[-1])

    def transposed(self, planes: Tensor) -> Tensor:
        length, planes = self.first.shape[1], planes.view(len(self.first) // 2, len(self.second), -1)
        rows = torch.bmm(self.second.T.expand(len(planes), -1, -1), planes)
        return (self.first.T @ rows.view(len(self.first), -1)).view(length, length, -1)


@cache
@torch.inference_mode(False)
def _transforms(side: int, dtype: torch.dtype) -> list[_Transform]:
    """Of an input tile, a filter and an output tile: output = third.transposed(first(input) x second(filter)).

    Each frequency has three real planes, as Gauss's complex product takes three multiplications.
    """
    tile = _STEP + side - 1
    half = tile // 2 + 1
    repeats = torch.tensor([1] + [2] * (half - 2) + [1], dtype=torch.float64)[:, None, None] / tile**2
    # How the planes mix the real and imaginary parts. The filter's is conjugated, as layers correlate.
    mixes = [[1, 1], [1, 0], [0, 1]], [[1, 0], [-1, -1], [1, -1]], [[1, 1], [0, 1], [-1, 0]]
    transforms = []
    for length, mix, scale in zip((tile, side, _STEP), mixes, (torch.ones(()), torch.ones(()), repeats), strict=True):
        angles = -2 * math.pi / tile * torch.arange(tile, dtype=torch.float64).outer(torch.arange(length))
        cos, sin = angles.cos(), angles.sin()
        parts = torch.stack([torch.cat([cos, -sin], 1), torch.cat([sin, cos], 1)], 1)
        first, second = scale * torch.stack([cos, sin], 1)[:half], angles.new_tensor(mix) @ parts
        transforms.append(_Transform(first.flatten(0, 1).to(dtype), second.flatten(0, 1).to(dtype)))
    return transforms


def _chunks(maps: Tensor, length: int) -> Iterator[Tensor]:
    """The tiles of (B, H, W, C), as views (length, length, images, rows, columns, C) of a few at a time."""
    tiles = maps.unfold(1, length, _STEP).unfold(2, length, _STEP).permute(4, 5, 0, 1, 2, 3)
    rows = max(_TILES_AT_ONCE // tiles.shape[4], 1)
    for images in tiles.split(max(rows // tiles.shape[3], 1), 2):
        yield from images.tensor_split(max(round(tiles.shape[3] / rows), 1), 3)


def _padded(maps: Tensor, side: int) -> Tensor:
    return F.pad(maps.permute(0, 2, 3, 1), (0, 0, *[side // 2] * 4))


class _Spectral(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, maps: Tensor, weight: Tensor) -> Tensor:
        side, result = weight.shape[-1], maps.new_empty(len(maps), *maps.shape[2:], len(weight))
        of_input, of_filter, of_output = _transforms(side, maps.dtype)
        filters = of_filter(weight.permute(2, 3, 1, 0))
        for tiles, out in zip(_chunks(_padded(maps, side), _STEP + side - 1), _chunks(result, _STEP), strict=True):
            out.copy_(of_output.transposed(of_input(tiles) @ filters).view_as(out))
        context.save_for_backward(maps, weight, filters)
        return result.permute(0, 3, 1, 2).detach()  # a view could not be changed in place by the next layer

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        maps, weight, filters = context.saved_tensors
        side, tile = weight.shape[-1], _STEP + weight.shape[-1] - 1
        (of_input, of_filter, of_output), padded = _transforms(side, maps.dtype), _padded(maps, side)
        on_padded, on_filters = torch.zeros_like(padded), torch.zeros_like(filters)
        chunks = _chunks(padded, tile), _chunks(on_padded, tile), _chunks(gradient.permute(0, 2, 3, 1), _STEP)
        for tiles, sums, upstream in zip(*chunks, strict=True):
            planes = of_output(upstream)
            on_filters.baddbmm_(of_input(tiles).mT, planes)
            on_tiles = of_input.transposed(planes @ filters.mT).view_as(sums)
            for quarter in product((slice(_STEP), slice(_STEP, None)), repeat=2):  # tiles overlap, but not these
                sums[quarter] += on_tiles[quarter]
        inner = slice(side // 2, -(side // 2))
        on_weight = of_filter.transposed(on_filters).view(side, side, *filters.shape[1:])
        return on_padded[:, inner, inner].permute(0, 3, 1, 2), on_weight.permute(3, 2, 0, 1)


class SameConv2d(nn.Conv2d):
    """A convolution with no bias that keeps its input's size. Large ones on a CPU are done spectrally."""

    def __init__(self, inputs: int, outputs: int, side: int) -> None:
        super().__init__(inputs, outputs, side, padding=side // 2, bias=False)

    def forward(self, maps: Tensor) -> Tensor:
        pays = 3 < self.kernel_size[0] <= _STEP and self.in_channels >= _FEWEST_CHANNELS
        fits = maps.shape[2] % _STEP == maps.shape[3] % _STEP == 0 and maps[:, 0].numel() >= _FEWEST_TILES * _STEP**2
        if pays and fits and maps.is_cpu and not torch.is_autocast_enabled("cpu") and not torch.compiler.is_compiling():
            return _Spectral.apply(maps, self.weight)
        return super().forward(maps)
