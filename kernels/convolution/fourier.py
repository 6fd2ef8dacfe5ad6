"""The Fourier transforms of a tile and a filter, under which convolution is a matrix product for each plane.

    output_tile = output_transform.transposed(input_transform(input_tile) @ filter_transform(filter))

A 9 x 9 filter costs 81 multiplications for each pixel and pair of channels. These products cost 3.7: there are 936
planes for the 256 pixels of an output tile.
"""

import math
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

KERNEL_SIZE = 9
OUTPUT_TILE = 16
INPUT_TILE = OUTPUT_TILE + KERNEL_SIZE - 1

_ROW_FREQUENCIES = INPUT_TILE // 2 + 1  # the others are their conjugates, since the tiles are real


class Transform(NamedTuple):
    """A 2D transform as products with two small dense matrices, which run at the speed of BLAS."""

    along_rows: Tensor  # (row frequencies x real and imaginary, size)
    along_columns: Tensor  # (column frequencies x 3 planes, real and imaginary x size)

    def __call__(self, tiles: Tensor) -> Tensor:
        """Transform tiles (size, size, ..., C) into planes (planes, tiles, C)."""
        spectrum = self.along_rows @ tiles.reshape(len(tiles), -1)
        spectrum = spectrum.view(_ROW_FREQUENCIES, self.along_columns.shape[1], -1)
        planes = torch.bmm(self.along_columns.expand(_ROW_FREQUENCIES, -1, -1), spectrum)
        return planes.view(_ROW_FREQUENCIES * len(self.along_columns), -1, tiles.shape[-1])

    def transposed(self, planes: Tensor) -> Tensor:
        """Apply the transpose to planes (planes, tiles, C), which gives (size, size x tiles x C)."""
        planes = planes.view(_ROW_FREQUENCIES, len(self.along_columns), -1)
        spectrum = torch.bmm(self.along_columns.T.expand(_ROW_FREQUENCIES, -1, -1), planes)
        return self.along_rows.T @ spectrum.view(len(self.along_rows), -1)


@cache
@torch.inference_mode(False)  # or a first call under inference mode would cache tensors that training cannot use
def transforms(dtype: torch.dtype) -> tuple[Transform, Transform, Transform]:
    """Return the transforms of an input tile, a filter and an output tile.

    Each frequency has three real planes, because Gauss's complex product takes three multiplications. The filter is
    conjugated, because a layer correlates.
    """
    # The inverse transform counts each row frequency twice, for its conjugate, except the first and the last.
    multiplicity = torch.tensor([1] + [2] * (_ROW_FREQUENCIES - 2) + [1], dtype=torch.float64)
    return (
        _transform(INPUT_TILE, [[1, 1], [1, 0], [0, 1]], dtype),
        _transform(KERNEL_SIZE, [[1, 0], [-1, -1], [1, -1]], dtype),
        _transform(OUTPUT_TILE, [[1, 1], [0, 1], [-1, 0]], dtype, scale=multiplicity[:, None, None] / INPUT_TILE**2),
    )


def _transform(size: int, mixing: list[list[int]], dtype: torch.dtype, scale: Tensor | float = 1.0) -> Transform:
    """Build the transform of a `size` x `size` tile. A row of `mixing` weighs a plane's real and imaginary parts."""
    frequencies = torch.arange(INPUT_TILE, dtype=torch.float64)
    angles = -2 * math.pi / INPUT_TILE * frequencies.outer(torch.arange(size))  # (frequencies, size)
    cos, sin = angles.cos(), angles.sin()
    along_rows = scale * torch.stack([cos, sin], 1)[:_ROW_FREQUENCIES]  # (row frequencies, 2, size)

    real = torch.cat([cos, -sin], 1)  # (frequencies, 2 x size), as the columns are complex by then
    imaginary = torch.cat([sin, cos], 1)
    along_columns = angles.new_tensor(mixing) @ torch.stack([real, imaginary], 1)  # (frequencies, 3, 2 x size)
    return Transform(along_rows.flatten(0, 1).to(dtype), along_columns.flatten(0, 1).to(dtype))
