"""Changes of basis in which convolving a tile is a product, plane by plane.

output = of_output.transposed(of_input(tile) x of_filter(filter)). A k x k filter costs k^2 multiplications for each
pixel and pair of channels. Winograd's transform makes that 2.25 for k = 3, and Fourier's 2.6 to 3.7 for k = 5 to 9.
"""

import math
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

_POINTS = 0, 1, -1, 2, -0.5  # and infinity. These lose the least to rounding


class Transform(NamedTuple):
    """Dense products with two small matrices, so it runs at the speed of BLAS with the channels last."""

    first: Tensor  # along the rows
    second: Tensor  # along the columns, of one row of the result or of a real and imaginary pair

    @property
    def _groups(self) -> int:
        return self.first.numel() // self.second.shape[1]

    def __call__(self, tiles: Tensor) -> Tensor:
        """(length, length, ..., C) -> (planes, N, C)."""
        rows = (self.first @ tiles.reshape(len(tiles), -1)).view(self._groups, self.second.shape[1], -1)
        planes = torch.bmm(self.second.expand(len(rows), -1, -1), rows)
        return planes.view(len(rows) * len(self.second), -1, tiles.shape[-1])

    def transposed(self, planes: Tensor) -> Tensor:
        rows = torch.bmm(self.second.T.expand(self._groups, -1, -1), planes.view(self._groups, len(self.second), -1))
        return self.first.T @ rows.view(len(self.first), -1)


def tile_step(side: int) -> int:
    """The side of an output tile, for a filter of this side."""
    return 4 if side == 3 else 16


@cache
@torch.inference_mode(False)
def transforms(side: int, dtype: torch.dtype) -> list[Transform]:
    """Of an input tile, the filter, and an output tile."""
    lengths = tile_step(side) + side - 1, side, tile_step(side)
    return [Transform(*(part.to(dtype) for part in own)) for own in (_winograd if side == 3 else _fourier)(lengths)]


def _winograd(lengths: tuple[int, ...]) -> list[tuple[Tensor, Tensor]]:
    """Polynomials are evaluated at the points, and the input's transform is the interpolation."""
    points = torch.tensor(_POINTS, dtype=torch.float64)
    whole, *others = (torch.cat([torch.linalg.vander(points, N=n), torch.eye(n)[-1:]]) for n in lengths)
    return [(matrix, matrix) for matrix in (whole.inverse().T.contiguous(), *others)]


def _fourier(lengths: tuple[int, ...]) -> list[tuple[Tensor, Tensor]]:
    """Each frequency has three real planes, as Gauss's complex product takes three multiplications."""
    tile, half, matrices = lengths[0], lengths[0] // 2 + 1, []
    repeats = torch.tensor([1] + [2] * (half - 2) + [1], dtype=torch.float64)[:, None, None] / tile**2
    # How the planes mix the real and imaginary parts. The filter's is conjugated, as layers correlate.
    mixes = [[1, 1], [1, 0], [0, 1]], [[1, 0], [-1, -1], [1, -1]], [[1, 1], [0, 1], [-1, 0]]
    for length, mix, scale in zip(lengths, mixes, (torch.ones(()), torch.ones(()), repeats), strict=True):
        angles = -2 * math.pi / tile * torch.arange(tile, dtype=torch.float64).outer(torch.arange(length))
        cos, sin = angles.cos(), angles.sin()
        parts = torch.stack([torch.cat([cos, -sin], 1), torch.cat([sin, cos], 1)], 1)
        first, second = scale * torch.stack([cos, sin], 1)[:half], angles.new_tensor(mix) @ parts
        matrices.append((first.flatten(0, 1), second.flatten(0, 1)))
    return matrices
